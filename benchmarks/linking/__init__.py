"""The accuracy and speed of `link`."""
