from .nearest import neighbours as neighbours
from .puppets import puppet as puppet
from .rendering import Renderer as Renderer
from .rendering import contact_sheet as contact_sheet
from .stabilising import stabilised as stabilised
from .votes import neighbour_places as neighbour_places
from .votes import neighbour_support as neighbour_support
