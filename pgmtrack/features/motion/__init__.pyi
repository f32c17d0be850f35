from .pooling import motion_pyramid as motion_pyramid
from .pooling import motion_windows as motion_windows
from .pooling import stacked as stacked
from .relative import relative_motion as relative_motion
from .stabilisation import differences as differences
from .stabilisation import frames_in as frames_in
from .stabilisation import has_history as has_history
from .stabilisation import weakly_stabilised as weakly_stabilised
