"""The recipe of the shipped weights: a readout's joint templates, on J-HMDB's training clips and a frozen backbone.

The backbone sees each training crop once, which is most of the work, and the fit then runs on its maps, in bfloat16.
"""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

import pgmtrack as pg
from pgmtrack.features.networks.backbones import Backbone, load_backbone
from pgmtrack.tasks.training.clips import LabelledClip, labelled_videos, read_clips
from pgmtrack.tasks.training.labels import negative_shots
from pgmtrack_models.deep.features.crops import Crop
from pgmtrack_models.deep.features.readouts import DILATIONS, PARTS, REACH, Outputs, read_out, shapes
from pgmtrack_models.deep.model import PERSON, model, unlabelled

CLOSE_CROPS, WHOLE_CROPS = 22, 5  # of each clip
TURN, SCALE, SHIFT, TINT = 0.2, 0.16, 0.08, 0.12  # deviations: radians, logarithm, share of the size, logarithm

# Chosen on held-out J-HMDB training clips.
ROUNDS, BATCH, RATE, DECAY = 5, 16, 0.005, 0.5
DROPPED, COVERED = 0.5, 0.25  # shares of channels, and of cells
BLUR = 0.3  # cells
LIMB_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class TrainingCrop:
    cells: np.ndarray  # (rows, columns, channels), float16
    xy: np.ndarray  # (joints, 2), in cells from the first one's centre
    whole: bool  # whether it shows the whole picture


def recipe(data: Path, hold_out: bool = False) -> pg.Weights:
    """With `hold_out`, it leaves out the clips that the design and the terms' weights were chosen on."""
    backbone, left_out = load_backbone(), held_out(data) if hold_out else []
    clips = enumerate(read_clips(labelled_videos([data / "jhmdb/train"], None)))
    used = {seed: clip for seed, clip in clips if Path(clip.name).stem not in left_out}
    crops = [crop for seed, clip in used.items() for crop in training_crops(clip, PERSON, backbone, seed)]
    for seed, shot in enumerate(negative_shots(data / "negatives")[::3]):
        crops.append(empty_crop(shot.frame, backbone, len(PERSON.joints), seed))
    arrays = {("readout", key): array.astype(np.float16) for key, array in fit_readout(crops, PERSON).items()}
    declared = model(PERSON).weights | unlabelled(PERSON).weights
    terms = {key: weight.initial for key, weight in declared.items() if weight.optimised}
    about = {"model": "deep", "skeleton": asdict(PERSON), "backbone": backbone.name}
    return pg.Weights(terms | arrays, {**about, "trained": [clip.name for clip in used.values()]})


def held_out(data: Path) -> list[str]:
    """The training clips of every fourth source video. Those of one video show one person, so they stay together."""
    with (data / "jhmdb/index.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["part"] == "train"]
    sources = {row["name"]: row["original"].rsplit("_", 7)[0] for row in rows}
    chosen = list(dict.fromkeys(sources.values()))[1::4]
    return [name for name, source in sources.items() if source in chosen]


def training_crops(clip: LabelledClip, skeleton: pg.Skeleton, backbone: Backbone, seed: int) -> Iterator[TrainingCrop]:
    """Frames from all through a clip, each mirrored or not, turned, scaled, shifted and tinted at random."""
    random, joints = np.random.default_rng(seed), skeleton.joints
    swapped = [joints.index(skeleton.mirror(joint)) for joint in joints]
    frames, truth = list(clip.video), clip.truth.select(joints=joints)
    for count, whole in ((CLOSE_CROPS, False), (WHOLE_CROPS, True)):
        for at, row in enumerate(np.linspace(0, len(truth.frames) - 1, count).round().astype(int)):
            frame, xy = frames[truth.frames[row]], truth.xy[row, 0]
            if (at + seed) % 2:
                frame = pg.Frame.of(np.ascontiguousarray(frame.rgb()[:, ::-1]))
                xy = xy[swapped] * (-1, 1) + (frame.width - 1, 0)
            size, shift = pg.Pose(frame, joints, xy).size, SHIFT * complex(*random.normal(size=2))
            if whole:
                crop = Crop.whole(frame, backbone.cell)
                step = crop.step * np.exp(0.15 + 1.5 * SCALE * random.normal())
                centre = complex(frame.width, frame.height) / 2 + 1.5 * frame.height * shift
                crop = Crop.centred(centre, step, crop.width, crop.height, backbone.cell)
            else:
                turn = np.exp(1j * TURN * random.normal())
                crop = Crop.around(xy, size * np.exp(SCALE * random.normal()), backbone.cell, turn)
                crop = replace(crop, corner=crop.corner + size * shift)
            gamma = np.exp(TINT * (2 * random.normal() + random.normal(size=3)), dtype=np.float32)
            cells = backbone([255 * (crop.rgb(frame) / np.float32(255)) ** gamma])[0]
            yield TrainingCrop(cells.astype(np.float16), (crop.inside(xy) - backbone.origin) / backbone.cell, whole)


def empty_crop(frame: pg.Frame, backbone: Backbone, joints: int, seed: int) -> TrainingCrop:
    """Of a picture with nobody in it: the whole, or for every other seed an upright part."""
    crop = Crop.whole(frame, backbone.cell)
    if seed % 2:
        crop = Crop.centred(complex(frame.width, frame.height) / 2, crop.step / 2, 180, 280, backbone.cell)
    return TrainingCrop(backbone([crop.rgb(frame)])[0].astype(np.float16), np.full((joints, 2), np.nan), not seed % 2)


def fit_readout(crops: Sequence[TrainingCrop], skeleton: pg.Skeleton, rounds: int = ROUNDS) -> dict[str, np.ndarray]:
    """The arrays of `ft.readout`, after so many passes over crops whose joints are in the skeleton's order."""
    random = np.random.default_rng(0)
    torch.manual_seed(0)
    sample = np.concatenate([crop.cells[::4, ::4].reshape(-1, crop.cells.shape[2]) for crop in crops[::7]], dtype="f")
    mean, deviation = torch.from_numpy(sample.mean(axis=0)), torch.from_numpy(sample.std(axis=0) + 0.01)
    sizes = shapes(skeleton, len(mean))
    layers = [sizes["projection"], *[sizes["mixing"][1:]] * len(DILATIONS), sizes["templates"]]
    matrices = [(torch.randn(shape) / shape[1] ** 0.5).requires_grad_() for shape in layers]
    matrices[-1].data *= 0.1
    optimisers = [
        torch.optim.Muon(matrices[:-1], RATE, DECAY, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(matrices[-1:], 3 * RATE, weight_decay=0),
    ]

    def arrays() -> list[torch.Tensor]:
        """With the channels' standardisation folded into the projection."""
        scaled = matrices[0][:, :-1] / deviation
        projection = torch.column_stack([scaled, matrices[0][:, -1] - scaled @ mean])
        return [projection, torch.stack(matrices[1:-1]), matrices[-1]]

    batches = [batch for _ in range(rounds) for batch in _batches(crops, random)]
    for step, batch in enumerate(batches):
        cells = torch.from_numpy(np.stack([crop.cells for crop in batch])).bfloat16()
        # Whole channels and whole cells are blanked at random, the second as if something covered them.
        channels = (torch.rand(len(batch), 1, 1, len(mean)) > DROPPED).bfloat16() / (1 - DROPPED)
        visible = (torch.rand(*cells.shape[:3], 1) > COVERED).bfloat16()
        cells = cells.sub_(mean.bfloat16()).mul_(channels).mul_(visible).add_(mean.bfloat16())
        outputs = read_out(cells, [array.bfloat16() for array in arrays()], len(skeleton.joints))
        (_loss(outputs, batch, skeleton) / BATCH).backward()
        for optimiser, rate in zip(optimisers, (RATE, 3 * RATE), strict=True):
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 30, 1 - step / len(batches))
            optimiser.step()
            optimiser.zero_grad()
    return {key: array.detach().numpy() for key, array in zip(sizes, arrays(), strict=True)}


def _batches(crops: Sequence[TrainingCrop], random: np.random.Generator) -> list[list[TrainingCrop]]:
    """All crops once, in batches of nearly one shape, each cut to the smallest of its batch."""
    sides = np.array([crop.cells.shape[:2] for crop in crops]) + random.uniform(0, 1, (len(crops), 2))
    order = np.lexsort((sides[:, 0], sides[:, 1] // 2))
    batches = []
    for start in random.permutation(range(0, len(crops), BATCH)):
        own = [crops[at] for at in order[start : start + BATCH]]
        rows, columns = np.min([crop.cells.shape[:2] for crop in own], axis=0)
        corners = random.integers(np.array([crop.cells.shape[:2] for crop in own]) - (rows, columns) + 1)
        batches.append(
            [
                replace(crop, cells=crop.cells[top : top + rows, left : left + columns], xy=crop.xy - (left, top))
                for crop, (top, left) in zip(own, corners, strict=True)
            ]
        )
    return batches


def _loss(outputs: Outputs, batch: Sequence[TrainingCrop], skeleton: pg.Skeleton) -> torch.Tensor:
    """Cross-entropies with a blob at each joint and at the box's centre, and the offsets' errors near those."""
    xy = torch.from_numpy(np.stack([crop.xy for crop in batch])).float().nan_to_num(-1e3)  # (crops, joints, 2)
    rows, columns = outputs.subject.shape[1:]
    places = torch.stack(torch.meshgrid(torch.arange(columns), torch.arange(rows), indexing="xy"), dim=-1)
    whole = torch.tensor([crop.whole for crop in batch])

    joints = _cross_entropy(outputs.joints, _blobs(xy, rows, columns, PARTS, BLUR)).mean(dim=1)
    ends = torch.tensor([[skeleton.joints.index(joint) for joint in edge] for edge in skeleton.edges])
    misses = (outputs.limbs + places[:, :, None, None] - xy[:, None, None, ends]).abs().sum(dim=-1)
    limbs = (misses * _blobs(xy, rows, columns, 1, 0.8)[..., ends.flip(1)]).sum(dim=(1, 2)).mean(dim=(1, 2))

    low, high = xy.amin(dim=1, keepdim=True), xy.amax(dim=1, keepdim=True)
    middle = _blobs((low + high) / 2, rows, columns, 1, 1.0)
    centres = (REACH * outputs.box[..., :2] + places - (low + high)[:, None] / 2).abs().sum(dim=-1) / REACH
    sides = (outputs.box[..., 2:] - (high - low).clamp(min=1).log()[:, None]).abs().sum(dim=-1)
    box = _cross_entropy(outputs.subject[..., None], middle)[:, 0]
    box = box + ((centres + 2 * sides) * middle[..., 0]).sum(dim=(1, 2))
    return (torch.where(whole, 0.5, 1) * (joints + LIMB_WEIGHT * limbs) + torch.where(whole, 0.6, 0.15) * box).sum()


def _blobs(xy: torch.Tensor, rows: int, columns: int, parts: int, blur: float) -> torch.Tensor:
    """(crops, parts * rows, parts * columns, points): Gaussians that sum to 1, or to less where they leave the crop."""

    def along(at: torch.Tensor, count: int) -> torch.Tensor:
        places = (torch.arange(parts * count)[:, None] - (parts - 1) / 2) / parts
        squares = ((places - at[:, None]) / blur).square()
        return torch.where(squares < 25, (-squares.clamp(max=25) / 2).exp(), 0) / (parts * blur * (2 * np.pi) ** 0.5)

    return along(xy[..., 1], rows)[:, :, None] * along(xy[..., 0], columns)[:, None]


def _cross_entropy(logs: torch.Tensor, blobs: torch.Tensor) -> torch.Tensor:
    """What a blob lacks of 1 belongs to the outcome "nowhere"."""
    nowhere = (1 - logs.logsumexp((1, 2)).exp()).clamp(min=1e-6).log()
    return -(blobs * logs).sum(dim=(1, 2)) - (1 - blobs.sum(dim=(1, 2))).clamp(min=0) * nowhere
