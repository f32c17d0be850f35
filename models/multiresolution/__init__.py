"""The model "multiresolution"."""
