"""Every installed feature plugin by name, ours and other packages' alike: `import pgmtrack.features as ft`."""

from typing import TYPE_CHECKING, Any

from pgmtrack import plugins
from pgmtrack.errors import InputError

if TYPE_CHECKING:
    from pgmtrack.features.channels import *  # noqa: F403
    from pgmtrack.features.ground import *  # noqa: F403
    from pgmtrack.features.maps import *  # noqa: F403
    from pgmtrack.features.motion import *  # noqa: F403
    from pgmtrack.features.networks import *  # noqa: F403
    from pgmtrack.features.sightings import *  # noqa: F403
    from pgmtrack.features.video import *  # noqa: F403
    from pgmtrack_models.deep.features import *  # noqa: F403
    from pgmtrack_models.paths.features import *  # noqa: F403
    from pgmtrack_models.refine.features import *  # noqa: F403
    from pgmtrack_models.stitched.features import *  # noqa: F403
    from pgmtrack_models.synthesis.features import *  # noqa: F403


def __dir__() -> list[str]:
    return plugins.names("feature")


def __getattr__(name: str) -> Any:
    try:
        return plugins.load("feature", name)
    except InputError as error:
        raise AttributeError(str(error)) from None
