from .factor import Factor as Factor
from .factor_graph import Alternatives as Alternatives
from .factor_graph import FactorGraph as FactorGraph
from .grid import Pyramid as Pyramid
from .solution import Solution as Solution
from .states import States as States
from .building import from_tables as from_tables
from .scoring import score as score
