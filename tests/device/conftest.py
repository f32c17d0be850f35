import pytest


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    """A device that takes factors of any size. A tensor that is made without naming it is on "meta", and fails."""
    torch = pytest.importorskip("torch", reason="needs the extra [torch]")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    monkeypatch.setattr("pgmtrack.device.factor.LEAST_CELLS", 0)
    with torch.device("meta"):
        yield request.param


@pytest.fixture(params=["whole", "in blocks"])
def blocks(request, monkeypatch, device):
    """Also as on a device that has room for no table, and takes a few entries at a time."""
    if request.param == "in blocks":
        monkeypatch.setattr("pgmtrack.device.tensors.BLOCK_CELLS", 200)
        monkeypatch.setattr("pgmtrack.device.tables.has_room", lambda *_: False)
