from .cases import Case as Case
from .checks import check_solver as check_solver
from .strategies import graphs as graphs
from .strategies import grids as grids
from .strategies import loops as loops
from .strategies import trees as trees
