from .motion import own_motion as own_motion
from .pose_candidates import best_poses as best_poses
