"""Many inputs: tasks, executors, and resuming.

loky and Dask run the work. The rest is ours, since joblib's cache and the workflow engines go by a call's arguments or
by dates: none sees an edited module that a model imports, or keeps an output that its user has corrected.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
