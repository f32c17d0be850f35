"""These run the real facebook/dinov2-small, which is downloaded on first use."""

import shutil

import cv2
import numpy as np
import pytest

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.device.choice import find_device
from pgmtrack.features.networks import backbones

torch = pytest.importorskip("torch", reason="needs the extra [deep]")
transformers = pytest.importorskip("transformers", reason="needs the extra [deep]")


def test_the_last_layer_is_that_of_transformers_own_float32_model():
    picture = pg.synthetic_clip(frames=1).pictures[0, 60:172, 100:184]
    pixels = (picture / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small", dtype=torch.float32)
    with torch.inference_mode():
        last = network(torch.tensor(pixels).float().permute(2, 0, 1)[None], output_hidden_states=True).hidden_states[-1]
    found = ft.load_backbone()([picture])[0]
    assert found.shape == (8, 6, 1152)
    products = np.corrcoef(found[..., -384:].reshape(48, -1), last[0, 1:])[:48, 48:]
    assert products.diagonal().min() > 0.99


def test_a_convolutional_networks_cell_is_centred_where_its_receptive_field_is(small_resnet):
    backbone = ft.load_backbone(small_resnet)
    noise = np.random.default_rng(0).integers(256, size=(64, 128, 3), dtype=np.uint8)

    def reaches(x):
        changed = noise.copy()
        changed[:, x] = 255 - changed[:, x]
        plain, other = backbone.layers(np.array([noise, changed]))[0][:, :, 8]
        return bool((plain != other).any())

    seen = [x for x in range(40, 90) if reaches(x)]
    assert (seen[0] + seen[-1]) / 2 == backbone.origin + 8 * backbone.cell
    assert backbone([noise]).shape == (1, 8, 16, backbone.channels)


@pytest.mark.parametrize("feature", ["hog", "network"])
def test_hog_and_a_network_take_the_same_template_and_learner(feature):
    random = np.random.default_rng(0)

    def example(present):
        picture = cv2.resize(random.integers(60, 200, (7, 7, 3), np.uint8), (112, 112))
        centre = random.integers(30, 82, 2)
        if present:
            cv2.drawMarker(picture, centre.tolist(), (255, 255, 255), cv2.MARKER_TILTED_CROSS, 24, 4)
        return pg.Example({"video": [pg.Frame.of(picture)]}, {"cross": centre.astype(float)} if present else None)

    if feature == "hog":
        maps, channels = ft.hog_pyramid(pg.Input("video"), cell=14, interval=1), 32
    else:
        maps, channels = ft.network_pyramid(pg.Input("video"), interval=1), ft.load_backbone().channels
    cross = pg.Variable("cross", pg.grid(maps, size=(2, 2)))
    model = pg.Model(pg.weight("look", (2, 2, channels)) @ pg.patch(cross), pg.weight("bias", initial=0))
    weights = pg.fit(model, [example(True) for _ in range(10)], reach=14, rounds=3)
    for new in (example(True) for _ in range(3)):
        found = pg.solve(pg.bind(model, weights, **new.inputs))[cross].xy
        np.testing.assert_allclose(found, new.truth["cross"], atol=12)


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setattr(backbones, "find_spec", lambda name: None)
    with pytest.raises(pg.InputError, match=r"pgmtrack\[deep\]"):
        ft.load_backbone("any")


def test_a_folder_without_a_network_gets_advice(tmp_path):
    with pytest.raises(pg.InputError, match=r"must hold.*model\.safetensors"):
        ft.load_backbone(tmp_path)
    with pytest.raises(pg.InputError, match="no folder"):
        ft.load_backbone(tmp_path / "absent")


def test_weights_of_another_network_are_refused(small_resnet, tmp_path):
    folder = shutil.copytree(small_resnet, tmp_path / "mixed")
    transformers.Dinov2Config(hidden_size=12, num_hidden_layers=2, num_attention_heads=2).save_pretrained(folder)
    with pytest.raises(pg.InputError, match="from one model"):
        ft.load_backbone(folder)


@pytest.mark.parametrize(("name", "first"), [("facebook/dinov2-small", backbones.DEFAULT_REVISION), ("a/b", None)])
def test_the_hub_is_asked_for_three_files_of_one_commit_and_for_nothing_else(small_resnet, monkeypatch, name, first):
    asked = []

    def download(repository, file, revision):
        asked.append((repository, file, revision))
        return small_resnet / file

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    network, _ = backbones._read(name, find_device("cpu"))
    assert isinstance(network, transformers.ResNetModel)
    assert asked == [(name, *pair) for pair in zip(backbones.FILES, [first, *[small_resnet.name] * 2], strict=True)]


def test_pickled_weights_are_not_loaded(small_resnet, tmp_path):
    folder = shutil.copytree(small_resnet, tmp_path / "pickled", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(ft.load_backbone(small_resnet).network.state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(pg.InputError, match=r"model\.safetensors"):
        ft.load_backbone(folder)
