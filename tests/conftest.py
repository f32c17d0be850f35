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


@pytest.fixture(scope="session")
def small_resnet(tmp_path_factory):
    """The folder of an untrained convolutional network."""
    transformers = pytest.importorskip("transformers", reason="needs the extra [deep]")
    folder = tmp_path_factory.mktemp("resnet")
    transformers.set_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16, 16, 16], depths=[1] * 4)
    transformers.ResNetModel(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text('{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.2, 0.2, 0.2]}')
    return folder
