from .answers import answer as answer
from .budget import Budget as Budget
from .registry import Solver as Solver
from .registry import find_solver as find_solver
from .registry import solver as solver
from .registry import solver_names as solver_names
from .solving import solve as solve
