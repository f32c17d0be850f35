"""The compiled loops of N-best decoding."""
