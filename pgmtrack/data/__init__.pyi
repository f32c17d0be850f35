from .anatomy import guess_skeleton as guess_skeleton
from .frame import Frame as Frame
from .keypoints import Keypoints as Keypoints
from .pose import Pose as Pose
from .skeleton import Skeleton as Skeleton
from .subdivision import part_tree as part_tree
