from .plane import GroundPlane as GroundPlane
from .plane import fit_ground as fit_ground
from .plane import off_ground as off_ground
