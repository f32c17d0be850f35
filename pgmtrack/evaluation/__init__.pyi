from .accuracy import Accuracy as Accuracy
from .accuracy import evaluate as evaluate
from .figures import plot_pck as plot_pck
from .instances import draw_detections as draw_detections
from .overlay import draw_pose as draw_pose
from .overlay import write_overlay as write_overlay
from .synthetic import synthetic_clip as synthetic_clip
