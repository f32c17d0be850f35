from .candidates import best_poses as best_poses
from .motion import own_motion as own_motion
