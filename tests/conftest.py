import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The first example of a test may compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not os.environ.get("PGMTRACK_DATA"):
        pytest.skip("needs real data: set PGMTRACK_DATA to the folder that docs/data.md describes")
    return Path(os.environ["PGMTRACK_DATA"])
