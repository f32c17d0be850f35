"""Keypoint files, one module per format, behind `registry`.

A format's module has `recognises(path)`, `read(path)` and, if it can be written, `write(path, keypoints, contents)`.
`read` returns the keypoints and the file's own contents, which `write` gets back (or None) to keep what else they hold.
"""
