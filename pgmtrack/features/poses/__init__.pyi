from .candidates import best_poses as best_poses
