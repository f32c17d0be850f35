"""`refine`: repair a pose estimator's keypoints."""
