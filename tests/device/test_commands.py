import json

import numpy as np
import pytest
from PIL import Image

from pgmtrack.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.uai").write_text("MARKOV 2 2 2 1 2 0 1 4 .35 .05 .3 .3")
    Image.fromarray(np.random.default_rng(0).integers(256, size=(48, 40, 3), dtype=np.uint8)).save("a.png")

    def run(arguments):
        with pytest.raises(SystemExit) as stop:
            main(arguments.split())
        return stop.value.code or capsys.readouterr().out

    return run


def test_solve_takes_a_device(run, device):
    assert json.loads(run(f"solve m.uai --json --device {device}"))["score"] == pytest.approx(np.log(0.35))


def test_detect_finds_the_same_pose_on_a_device(run, device, tmp_path, monkeypatch):
    from pgmtrack.device.springs import DeviceSpring

    sends, send = [], DeviceSpring.send
    monkeypatch.setattr(DeviceSpring, "send", lambda *given: sends.append(1) or send(*given))
    run("detect a.png --top 1 -o plain.json")
    assert not sends
    run(f"detect a.png --top 1 -o moved.json --device {device}")
    files = [json.loads((tmp_path / name).read_text()) for name in ("plain.json", "moved.json")]
    (plain,), (moved,) = (own["annotations"] for own in files)
    assert sends and moved["keypoints"] == pytest.approx(plain["keypoints"], abs=1e-3)


@pytest.mark.parametrize("command", ["solve m.uai", "detect a.png -o out.json", "train . -o out.npz"])
def test_a_missing_device_stops_a_command_before_any_work(run, command, tmp_path):
    pytest.importorskip("torch", reason="needs the extra [torch]")
    assert 'device "cuda:99"' in run(f"{command} --device cuda:99")
    assert not list(tmp_path.glob("out.*"))
