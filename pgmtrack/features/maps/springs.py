"""The statistics of a spring between two parts."""

from pgmtrack.dsl.expression import Expr
from pgmtrack.dsl.extensions import term
from pgmtrack.dsl.functions import vector


@term
def deformation(d: Expr) -> Expr:
    """(x**2, x, y**2, y) of a displacement. Weights times this, on grids, compile to a distance transform."""
    return vector(d.x**2, d.x, d.y**2, d.y)
