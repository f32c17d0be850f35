"""A pretrained image network as a feature map: some of its hidden layers, side by side. It needs the extra `deep`.

Vision transformers and convolutional networks that `transformers` can load both serve. They run on the device in use,
or else on a GPU if torch has one; and in bfloat16 where the hardware has that, which is twice as fast.
"""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmtrack.atomic import PathLike
from pgmtrack.device.choice import DeviceName, find_device
from pgmtrack.errors import InputError

if TYPE_CHECKING:
    import torch

DEFAULT_BACKBONE = "facebook/dinov2-small"
DEFAULT_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"  # what the templates of "deep" were fitted on
DEPTHS = (0.5, 0.75, 1.0)  # of the layers that are read, as shares of all
FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
BATCH_PIXELS = 1_000_000
PROBE = 224  # pixels: a size that every such network takes

_running = Lock()  # torch has threads of its own, and two batches at once would fight over them


@dataclass(frozen=True, eq=False)
class Backbone:
    """Called on RGB pictures (n, height, width, 3) from 0 to 255, it gives maps (n, rows, columns, channels).

    Each layer's part of a cell has mean 0 and variance 1. Cell (row, column) is centred at the pixel
    `origin + cell * (column, row)`.
    """

    name: str
    network: Any = field(repr=False)
    mean: np.ndarray = field(repr=False)
    deviation: np.ndarray = field(repr=False)
    cell: int = 0
    channels: int = 0

    @property
    def origin(self) -> float:
        return self._centre(self.cell)

    @cached_property
    def fingerprint(self) -> float:
        """The sum of its weights' sizes, which tells it from other networks under any name and at either precision."""
        return sum(own.detach().cpu().bfloat16().abs().double().sum().item() for own in self.network.parameters())

    def __call__(self, pictures: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        import torch

        height, width = pictures[0].shape[:2]
        rows, columns, batch = height // self.cell, width // self.cell, max(BATCH_PIXELS // (height * width), 1)
        maps = []
        for start in range(0, len(pictures), batch):
            layers = [
                self._resampled(layer.float(), rows, columns, height)
                for layer in self.layers(np.asarray(pictures[start : start + batch]))
            ]
            normalised = [torch.nn.functional.layer_norm(layer, layer.shape[-1:]) for layer in layers]
            maps.append(torch.cat(normalised, dim=-1).cpu().numpy())
        return np.concatenate(maps) if len(maps) > 1 else maps[0]

    def layers(self, pictures: np.ndarray) -> list["torch.Tensor"]:
        """The network alone: each layer that is read, as (n, rows, columns, channels) at its own resolution."""
        import torch

        pixels = torch.from_numpy((pictures - self.mean) / self.deviation).permute(0, 3, 1, 2)
        option = "interpolate_pos_encoding"  # without it, some transformers take pictures of one size only
        options = {option: True} if option in inspect.signature(self.network.forward).parameters else {}
        with _running, torch.inference_mode():
            pixels = pixels.to(self.network.device, self.network.dtype)
            hidden = self.network(pixel_values=pixels, output_hidden_states=True, **options).hidden_states
        chosen = [hidden[round(depth * (len(hidden) - 1))] for depth in DEPTHS]
        if chosen[0].ndim == 4:
            return [layer.permute(0, 2, 3, 1) for layer in chosen]
        rows, columns = (side // self.network.config.patch_size for side in pictures.shape[1:3])
        return [layer[:, -rows * columns :].unflatten(1, (rows, columns)) for layer in chosen]  # less class tokens

    def _centre(self, cell: int) -> float:
        """Patches tile the picture, whereas a padded convolution is centred on the first pixel."""
        return (cell - 1) / 2 if hasattr(self.network.config, "patch_size") else 0.0

    def _resampled(self, layer: "torch.Tensor", rows: int, columns: int, height: int) -> "torch.Tensor":
        """A layer at the centres of the finest one's cells."""
        import torch

        step = self.cell * 2 ** round(np.log2(height / layer.shape[1] / self.cell))
        if step == self.cell:
            return layer[:, :rows, :columns]
        for axis, count in ((1, rows), (2, columns)):
            at = (self.origin + self.cell * torch.arange(count, device=layer.device) - self._centre(step)) / step
            at = at.clamp(0, layer.shape[axis] - 1)
            low, high = (layer.index_select(axis, index.long()) for index in (at.floor(), at.ceil()))
            layer = torch.lerp(low, high, at.frac().reshape(-1, *[1] * (3 - axis)))
        return layer


def load_backbone(name: PathLike = DEFAULT_BACKBONE, device: DeviceName = None) -> Backbone:
    """A network by its name on the Hugging Face hub, or from a folder that `save_pretrained` wrote.

    The `device` is by default that of `use_device`, or else a GPU if torch has one.
    """
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError('Network features need torch and transformers. Install them: pip install "pgmtrack[deep]"')
    import torch

    return _load(str(name), find_device(device) or find_device("cuda" if torch.cuda.is_available() else "cpu"))


@lru_cache(2)
def _load(name: str, device: "torch.device") -> Backbone:
    if not Path(name).is_dir() and (name.startswith((".", "/", "~")) or name.count("/") > 1 or Path(name).exists()):
        raise InputError(f'There is no folder {name}. A backbone is a folder, or a name such as "{DEFAULT_BACKBONE}".')
    network, settings = _read(name, device)
    mean, deviation = (255 * np.array(settings.get(key, 0.5), np.float32) for key in ("image_mean", "image_std"))
    try:
        layers = Backbone(name, network, mean, deviation).layers(np.zeros((1, PROBE, PROBE, 3), np.uint8))
    except (AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f'"{name}" is a {type(network).__name__}, whose layers are not maps of a picture. Use a plain vision '
            f"transformer or convolutional network, such as {DEFAULT_BACKBONE} or microsoft/resnet-50."
        ) from error
    return Backbone(name, network, mean, deviation, PROBE // layers[0].shape[1], sum(own.shape[3] for own in layers))


def _read(name: str, device: "torch.device") -> tuple[Any, dict[str, Any]]:
    """The network, ready to run, and the settings of its preprocessing."""
    import torch
    from transformers import AutoModel, ImageProcessingMixin

    halves = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    if device.type == "cuda":
        with torch.cuda.device(device):
            halves = torch.cuda.is_bf16_supported(False)
    # A pickle, or a repository's own code, could do anything.
    safely: dict[str, Any] = {"use_safetensors": True, "trust_remote_code": False}
    try:
        folder = name if Path(name).is_dir() else _download(name)
        with _quiet():
            network, report = AutoModel.from_pretrained(
                folder, dtype=torch.bfloat16 if halves else torch.float32, output_loading_info=True, **safely
            )
        settings, _ = ImageProcessingMixin.get_image_processor_dict(folder)
    except Exception as error:  # the hub, the files and their formats each raise their own
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        advice = f"Check the name and the connection, or give the folder from `hf download {name} --local-dir FOLDER`."
        advice = f"The folder must hold a whole {', '.join(FILES)}." if Path(name).is_dir() else advice
        raise InputError(f'Can\'t load the network "{name}": {cause}. {advice}') from error
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise InputError(
            f'The weights of "{name}" lack {len(missing)} of the arrays that its config.json calls for, such as '
            f"{missing[0]}. Take {', '.join(FILES)} from one model."
        )
    return network.to(device).eval(), settings


def _download(name: str) -> str:
    """A folder with the network's `FILES`. Given a name, transformers may ask the hub to convert pickled weights."""
    from huggingface_hub import hf_hub_download

    revision = DEFAULT_REVISION if name == DEFAULT_BACKBONE else None
    for file in FILES:
        folder = Path(hf_hub_download(name, file, revision=revision)).parent
        revision = folder.name  # the commit, so that all the files are of one
    return str(folder)


@contextmanager
def _quiet() -> Iterator[None]:
    """Without progress bars, which would break up ours, or the table of a classifier's unused weights."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
