"""A model file: the default tracker, plus what the renderings say. `python -m benchmarks synthesis_studies` tries it.

Each frame has a search of its own, around where the flow carries the previous pose.
"""

import cv2
import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.features.video.scenes import Scene
from pgmtrack_models.synthesis.features.stabilising import Stabilised

ESTIMATE = "mean"
RENDERINGS, KEPT = 1000, 30
EXAMPLES, RESOLUTION, SIDE = 200, 11, 9  # poses that templates learn from, their resolution, a template's pixels
RIDGE = 0.05  # of the features' mean variance

online = pg.load_model("online").module


def model(skeleton: pg.Skeleton, support: float = 0, candidates: bool = False, templates: float = 0) -> pg.Model:
    scene = ft.scene(pg.Input("video"), pg.Input("labels"), skeleton, near=pg.Input("previous"))
    frames = ft.stabilised(scene, ft.puppet(scene))
    found = ft.neighbours(frames, RENDERINGS, rounds=1, keep=KEPT)
    domains = {name: online.candidates(scene, name, skeleton) for name in skeleton.joints}
    if candidates:
        domains = {name: joined(own, ft.neighbour_places(scene, found, name)) for name, own in domains.items()}
    joints = {name: pg.Variable(name, domain) for name, domain in domains.items()}
    tracker = online.tracking(scene, joints, skeleton) + online.sides(scene, joints, skeleton)
    if support:
        tracker += [support * ft.neighbour_support(scene, found, joint, name) for name, joint in joints.items()]
    if templates:
        maps = responses(scene, frames)
        tracker += [templates * response(frames, maps, joint.xy, at) for at, joint in enumerate(joints.values())]
    return tracker


@pg.feature
def joined(first: pg.States, second: pg.States) -> pg.States:
    return pg.States(xy=np.concatenate([first.xy, second.xy], axis=1))


@pg.feature
def responses(scene: Scene, frames: Stabilised) -> np.ndarray:
    """(rows, columns, joints): each template on the one frame. It is about 1 more at its joint than nearby."""
    render = ft.Renderer(frames.puppet, RESOLUTION, "lab")
    filters = scene.subject.labels.frame.derived("templates", lambda: trained(render))
    windows = patches(render.shrink(frames.pictures[0]))
    return windows.reshape(*windows.shape[:2], -1) @ filters


@pg.feature
def response(frames: Stabilised, maps: np.ndarray, xy: np.ndarray, joint: int) -> np.ndarray:
    places = ft.Renderer(frames.puppet, RESOLUTION).place((~frames.motions[0])(xy @ np.array([1, 1j])))
    return cv2.remap(maps[..., joint].copy(), np.float32(places.real), np.float32(places.imag), cv2.INTER_LINEAR)


def patches(picture: np.ndarray) -> np.ndarray:
    """(rows, columns, 6, SIDE, SIDE): the colours around each pixel and their squares, so that one can be sought."""
    colours = (picture - np.float32([50, 0, 0])) / 25
    padded = np.pad(np.dstack([colours, colours**2]), [(SIDE // 2,) * 2] * 2 + [(0, 0)], "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (SIDE, SIDE), (0, 1))


def trained(render: ft.Renderer) -> np.ndarray:
    """Linear discriminants (features, joints): the patch at each joint, against patches in the joints' surroundings."""
    rig, random = render.puppet.rig, np.random.default_rng(0)
    poses = rig.sample(EXAMPLES, random)
    places = render.place(rig.forward(poses))
    places = np.stack([places, places + RESOLUTION / 2 * random.standard_normal((*places.shape, 2)) @ [1, 1j]], axis=1)
    height, width, _ = render.background.shape
    rows = places.imag.round().clip(0, height - 1).astype(int)
    columns = places.real.round().clip(0, width - 1).astype(int)
    examples = np.array([patches(picture)[y, x] for picture, y, x in zip(render(poses), rows, columns, strict=True)])
    at, near = examples.reshape(*places.shape, -1).swapaxes(0, 1)
    gaps, spread = (at - near).mean(axis=0).T, np.cov(near.reshape(-1, near.shape[-1]).T)
    filters = np.linalg.solve(spread + RIDGE * spread.diagonal().mean() * np.eye(len(spread)), gaps)
    return (filters / (filters * gaps).sum(axis=0)).astype(np.float32)
