from .binding import Problem as Problem
from .binding import bind as bind
from .binding import prepare as prepare
from .bound import outputs as outputs
from .gradient import statistics as statistics
from .model_files import ModelFile as ModelFile
from .model_files import load_model as load_model
