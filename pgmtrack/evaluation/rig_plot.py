"""3-D keypoints, drawn back into each camera's view and from outside. Left is blue and right is orange."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pgmtrack.atomic import PathLike
from pgmtrack.data.cameras import Camera
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.evaluation.figures import literal, save_figure
from pgmtrack.evaluation.overlay import joint_colours

SHOWN_FRAMES = 3
LIMB_COLOURS = ("black", "tab:green", "tab:pink", "tab:olive", "tab:purple", "tab:red", "tab:brown")


def plot_rig(
    path: PathLike,
    keypoints: Keypoints,
    cameras: Mapping[str, Camera],
    predictions: Mapping[str, Keypoints],
    frames: Sequence[int] | None = None,
) -> None:
    """A row for each frame: a panel for each camera, with its own predictions in grey, and one in 3-D."""
    skeleton = keypoints.skeleton or Skeleton(keypoints.joints)
    if frames is None:
        posed = keypoints.frames[keypoints.seen.any(axis=(1, 2))]
        frames = np.unique(posed[len(posed) * np.arange(1, 2 * SHOWN_FRAMES, 2) // (2 * SHOWN_FRAMES)]).tolist()
    shape = len(frames), len(cameras) + 1
    figure = Figure(figsize=(3 * shape[1], 2.7 * shape[0]))
    grid = figure.add_gridspec(*shape, left=0.01, right=0.96, bottom=0.04, top=0.95, wspace=0.04)
    up = -np.sum([camera.axes[1] for camera in cameras.values()], axis=0)  # as most of the cameras have it
    for row, frame in enumerate(frames):
        poses = keypoints.select([frame], joints=skeleton.joints).points[0]
        for column, (name, camera) in enumerate(cameras.items()):
            axes, own = figure.add_subplot(grid[row, column]), predictions[name].select([frame])
            seen = _joined(own.xy[0], [own.indices(edge) for edge in skeleton.edges if set(edge) <= set(own.joints)])
            axes.plot(*seen.T, ".-", color="0.75", linewidth=2.5)
            _draw(axes, camera.project(poses), skeleton)
            axes.set_aspect("equal", "datalim")
            axes.set(xticks=[], yticks=[])
            axes.set_title(f"{literal(name)}, frame {frame}", fontsize="medium")
            axes.invert_yaxis()
        space: Any = figure.add_subplot(grid[row, -1], projection="3d")
        _draw(space, poses, skeleton)
        vertical = int(np.abs(up).argmax())
        space.view_init(20 * np.sign(up[vertical]), -60, 180 * (up[vertical] < 0), vertical_axis="xyz"[vertical])
        _make_cube(space, poses)
        space.locator_params(nbins=3)
        space.tick_params(labelsize="x-small", pad=0)
    save_figure(path, figure)


def _make_cube(space: Any, poses: np.ndarray) -> None:
    """So that a length looks the same along every axis."""
    space.set_box_aspect((1, 1, 1))
    if len(points := poses[np.isfinite(poses).all(axis=-1)]):
        middle, half = (points.min(axis=0) + points.max(axis=0)) / 2, 0.55 * np.ptp(points, axis=0).max() or 1
        space.set(**{f"{axis}lim": (own - half, own + half) for axis, own in zip("xyz", middle, strict=True)})


def _draw(axes: Any, poses: np.ndarray, skeleton: Skeleton) -> None:
    edges = [[skeleton.joints.index(joint) for joint in edge] for edge in skeleton.edges]
    for number, pose in enumerate(poses):
        if np.isfinite(pose).any():
            axes.plot(*_joined(pose[None], edges).T, color=LIMB_COLOURS[number % len(LIMB_COLOURS)], linewidth=1)
    colours = np.array(list(joint_colours(skeleton, (0, 0, 0)).values()))
    for colour in np.unique(colours, axis=0):
        points = poses[:, (colours == colour).all(axis=1)].reshape(-1, poses.shape[-1])
        axes.plot(*points.T, ".", color=colour / 255, markersize=4)


def _joined(poses: np.ndarray, edges: Sequence[Any]) -> np.ndarray:
    """The ends of all limbs as one line, which NaN breaks."""
    ends = poses[:, np.array(edges, int).reshape(-1, 2)]
    return np.pad(ends, ((0, 0), (0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, poses.shape[-1])
