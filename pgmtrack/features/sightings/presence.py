"""In which frames a detector of parts has found somebody, rather than the likeliest piece of background.

A person's score dips for many frames to what a wall can reach, but a wall's never rises to a person's best.
"""

import numpy as np
from scipy.ndimage import label

from pgmtrack.compiler.binding import bind
from pgmtrack.dsl.model import Model
from pgmtrack.dsl.time import over_time
from pgmtrack.dsl.variables import Input, Variable
from pgmtrack.graph.states import States
from pgmtrack.solvers.solving import solve

CHANGE = 0.3  # of an SVM's score: the cost of coming or going, as in `stitched`

presence = Variable("presence", Input("presence"))
PRESENCE = over_time(Model(presence.margin), -CHANGE * (presence.somebody != presence.next.somebody))


def shows_somebody(margins: np.ndarray, clear: float) -> np.ndarray:
    """(frames,), bool, from each score's margin over the threshold. A stretch counts if one of its own is `clear`."""
    choices = np.tile([False, True], (len(margins), 1))
    states = States(somebody=choices, margin=np.where(choices, margins[:, None], 0))
    somebody = solve(bind(PRESENCE, presence=states))[presence].somebody
    stretches, _ = label(somebody)
    return np.isin(stretches, stretches[somebody & (margins > clear)])
