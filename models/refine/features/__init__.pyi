from .candidates import Source as Source
from .candidates import judged_candidates as judged_candidates
from .candidates import repairs as repairs
from .motion import joint_motion as joint_motion
from .predictions import measure_predictions as measure_predictions
