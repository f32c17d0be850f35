"""`detect`: every instance of a model in pictures."""
