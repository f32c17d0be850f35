from .agreement import complete as complete
from .boosting import boost as boost
from .examples import Example as Example
from .examples import Start as Start
from .fitting import fit as fit
from .latent import Settings as Settings
from .latent import fit_latent as fit_latent
from .svm import fit_template as fit_template
