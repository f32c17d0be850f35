"""The detectors' accuracy and speed."""
