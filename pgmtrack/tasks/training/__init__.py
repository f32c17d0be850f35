"""`train`: fit a model file's weights to labels."""
