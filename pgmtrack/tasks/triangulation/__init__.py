"""`triangulate`: several cameras' keypoints in, 3-D keypoints out."""
