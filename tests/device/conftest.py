import numpy as np
import pytest


@pytest.fixture
def as_on_a_gpu():
    """Tensors share no memory with arrays, and meet them only through `numpy(force=True)`, `from_numpy` or an index."""
    torch = pytest.importorskip("torch", reason="needs the extra [torch]")
    allowed = {"__getitem__", "__setitem__", "tensor", "as_tensor", "new_tensor"}

    class Apart(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), options=None):
            options = options or {}
            if torch.compiler.is_compiling():
                return function(*args, **options)
            name = function.__name__
            is_mixed = name not in allowed and any(isinstance(own, np.ndarray) for own in args)
            if is_mixed or name == "__array__" or (name == "numpy" and not options.get("force")):
                raise TypeError(f"{name} would fail on a GPU")
            found = function(*args, **options)
            return found.copy() if name == "numpy" else found.clone() if name == "to" else found

    with Apart():
        yield


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch, as_on_a_gpu):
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
