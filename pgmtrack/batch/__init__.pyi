from .detection import detect_tasks as detect_tasks
from .linking import link_tasks as link_tasks
from .refinement import refine_tasks as refine_tasks
from .running import run_tasks as run_tasks
from .tasks import Outcome as Outcome
from .tasks import Task as Task
from .tracking import track_tasks as track_tasks
from .triangulation import triangulate_tasks as triangulate_tasks
