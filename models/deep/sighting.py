"""`deep` as the `detector` of other trackers without labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import pgmtrack as pg
from pgmtrack.features.sightings.sightings import Sightings
from pgmtrack_models.deep.features.predictions import joint_answers
from pgmtrack_models.deep.features.readouts import Readout, shapes
from pgmtrack_models.deep.features.search import found_maps


def sight(video: Sequence[pg.Frame], skeleton: pg.Skeleton, weights: Mapping[Any, Any], zoom: float) -> Sightings:
    readout = Readout(skeleton, [weights["readout", key] for key in shapes(skeleton, 0)])
    found = joint_answers(found_maps(video, readout, zoom=zoom), readout)
    return Sightings.of_confidences(video, skeleton, found.joints, found.somebody, limbs=found.limbs)
