from .motion import own_motion as own_motion
from .sightings import sighted as sighted
from .sightings import to_other_end as to_other_end
