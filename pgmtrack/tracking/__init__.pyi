from .detection import Detector as Detector
from .detection import detect as detect
from .detection import load_detector as load_detector
from .portrait import plot_detector as plot_detector
