from .facing import sided as sided
from .hypotheses import fit_cues as fit_cues
from .hypotheses import sampled_paths as sampled_paths
from .segments import segment as segment
from .strands import detected_paths as detected_paths
