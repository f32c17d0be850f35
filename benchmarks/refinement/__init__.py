"""The accuracy and speed of `refine`."""
