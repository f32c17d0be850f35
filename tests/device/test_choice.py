import subprocess
import sys

import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.device import choice

GRAPH = pg.from_tables([2], [((0,), [0.0, 1.0])])


@pytest.mark.parametrize("name", ["cuda:99", "gpu", "meta", ""])
@pytest.mark.parametrize("ask", [pg.solve, pg.marginals, pg.log_z, pg.max_marginals])
def test_a_device_that_is_not_there_is_refused_even_for_a_small_graph(ask, name):
    pytest.importorskip("torch", reason="needs the extra [torch]")
    with pytest.raises(pg.InputError, match=f'device "{name}".*finds "cpu".*Leave the device out'):
        ask(GRAPH, device=name)


def test_without_torch_a_device_names_the_extra(monkeypatch):
    monkeypatch.setattr(choice, "find_spec", lambda name: None)
    with pytest.raises(pg.InputError, match=r"pgmtrack\[torch\]"):
        pg.solve(GRAPH, device="cuda:98")


def test_a_device_is_in_use_only_within_its_block(device):
    with pg.use_device(device.upper()), pg.use_device(None):
        assert choice.find_device().type == device
    assert choice.find_device() is None


def test_nothing_imports_torch_until_a_device_is_named():
    code = (
        "import sys, pgmtrack as pg; pg.use_device, pg.bind, pg.solve, pg.marginals; assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_a_network_runs_on_the_device_in_use(small_resnet, name):
    import torch

    if name == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    with pg.use_device(name):
        backbone = ft.load_backbone(small_resnet)
    assert backbone.network.device.type == name
    assert backbone(np.zeros((1, 64, 64, 3), np.uint8)).shape[-1] == backbone.channels


def test_declaring_deep_takes_no_gpu(small_resnet, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert not pg.load_model("deep").module.has_templates(small_resnet)
