from .hog import hog_pyramid as hog_pyramid
from .hog import mirrored_hog as mirrored_hog
from .pyramids import coarser as coarser
from .pyramids import feature_pyramid as feature_pyramid
from .pyramids import finest as finest
from .reading import at as at
from .springs import deformation as deformation
