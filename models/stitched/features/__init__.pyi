from .pose_candidates import best_poses as best_poses
from .pose_candidates import close_poses as close_poses
from .pose_candidates import sighted_poses as sighted_poses
