import numpy as np
import pytest

import pgmtrack as pg

torch = pytest.importorskip("torch", reason="needs the extra [deep]")

from pgmtrack_models.deep.features.readouts import PARTS, read_out  # noqa: E402
from pgmtrack_models.deep.training import TrainingCrop, fit_readout  # noqa: E402

SKELETON = pg.Skeleton.from_edges([("a", "b")])


def crop(random):
    """Each joint is a blob in a channel of its own."""
    xy = random.uniform(1, (4, 3), (2, 2))
    grid = np.indices((5, 6))[::-1].transpose(1, 2, 0)
    return TrainingCrop(np.exp(-np.square(grid[:, :, None] - xy).sum(-1)).astype(np.float16), xy, False)


def test_a_fitted_readout_finds_joints_within_their_cells(monkeypatch):
    monkeypatch.setattr("pgmtrack_models.deep.training.DROPPED", 0)
    random = np.random.default_rng(0)
    arrays = fit_readout([crop(random) for _ in range(960)], SKELETON, rounds=1)
    new = [crop(random) for _ in range(20)]
    cells = torch.tensor(np.array([own.cells for own in new])).float()
    best = read_out(cells, [torch.tensor(array) for array in arrays.values()], 2).joints.flatten(1, 2).argmax(1).numpy()
    found = (np.stack(np.divmod(best, 6 * PARTS)[::-1], axis=-1) - 1) / PARTS
    assert np.abs(found - [own.xy for own in new]).mean() < 0.2  # whole cells would be off by 0.25
