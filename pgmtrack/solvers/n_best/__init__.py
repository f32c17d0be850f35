"""N-best decoding: lists of assignments that are distinct, or that do not overlap."""
