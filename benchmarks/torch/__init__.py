"""Models as torch layers, beside other ways to the same gradients."""
