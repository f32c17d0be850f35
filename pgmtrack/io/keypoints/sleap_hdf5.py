"""SLEAP's analysis HDF5: dense arrays over tracks, joints and every frame from 0.

sleap-io is optional, makes an object of every pose, and would not keep the file's other arrays, so h5py reads these.
"""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from pgmtrack.atomic import buffered
from pgmtrack.data.keypoints import Keypoints, check_size, unnamed
from pgmtrack.data.skeleton import Skeleton
from pgmtrack.io.keypoints.hdf5_file import loaded
from pgmtrack.io.keypoints.instances import labelled_poses, unscored

_OURS = ("frame", "track", "node", "xy")
_USUAL = {  # the order of axes where a file does not state it
    "tracks": ("track", "xy", "node", "frame"),
    "point_scores": ("track", "node", "frame"),
    "track_occupancy": ("frame", "track"),
    "instance_scores": ("track", "frame"),
    "tracking_scores": ("track", "frame"),
}
_PACKED = {"compression": "gzip", "compression_opts": 1}


@dataclass(frozen=True, eq=False)
class Contents:
    file: bytes


def recognises(path: Path) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path) as file:
        return "tracks" in file and "node_names" in file


def read(path: Path) -> tuple[Keypoints, Contents]:
    with h5py.File(path) as file:
        check_size(file["tracks"].size // 2)
        xy = _get(file, "tracks")
        scores = _get(file, "point_scores") if "point_scores" in file else np.ones(xy.shape[:-1])
        joints, tracks = _names(loaded(file["node_names"])), _names(loaded(file["track_names"]))
        edges = [_names(edge) for edge in loaded(file["edge_names"])] if "edge_names" in file else []
    skeleton = Skeleton.from_edges(edges, joints)
    poses = unscored(xy, scores)
    labelled = None if poses is None else np.broadcast_to(poses[..., None], scores.shape)
    arrays = (np.arange(len(xy)), xy, scores)
    keypoints = Keypoints(joints, tracks or unnamed(xy.shape[1]), *arrays, skeleton=skeleton, labelled=labelled)
    return keypoints, Contents(path.read_bytes())


def write(path: Path, keypoints: Keypoints, contents: object) -> None:
    length = int(keypoints.frames.max(initial=-1)) + 1
    check_size(length * len(keypoints.individuals) * len(keypoints.joints))
    dense = keypoints if length == len(keypoints.frames) else keypoints.select(frames=np.arange(length))
    source = io.BytesIO(contents.file) if isinstance(contents, Contents) else _empty(dense)
    with buffered(path) as buffer, h5py.File(source) as original, h5py.File(buffer, "w") as file:
        file.attrs.update(original.attrs)
        for name in original:
            original.copy(name, file)
        if "point_scores" in file:
            scored = dense.seen if dense.labelled is None else dense.seen & ~labelled_poses(dense)[..., None]
            _put(file, "point_scores", np.where(scored, dense.likelihood, np.nan))
        for name in {"instance_scores", "tracking_scores"} & set(file):
            _put(file, name, np.take_along_axis(_get(file, name), dense.file_order, axis=1))
        _put(file, "tracks", dense.xy)
        _put(file, "track_occupancy", np.max(dense.seen, axis=-1))


def _names(stored: np.ndarray) -> tuple[str, ...]:
    return tuple(name.decode() for name in stored)


def _axes(file: h5py.File, name: str) -> list[int]:
    """The place in our order of each stored axis. SLEAP's transpose=False reverses them, and may not say so."""
    if stated := file[name].attrs.get("dims"):
        return [_OURS.index(axis) for axis in json.loads(stated)]
    sizes = {"xy": 2, "node": len(file["node_names"])} | ({"track": n} if (n := len(file["track_names"])) else {})
    if name != "tracks":
        sizes = dict(zip((_OURS[axis] for axis in _axes(file, "tracks")), file["tracks"].shape, strict=True))
    orders = [_USUAL[name], _USUAL[name][::-1]][:: 1 if file.attrs.get("transpose", True) else -1]
    fitting = (o for o in orders if all(sizes.get(axis, n) == n for axis, n in zip(o, file[name].shape, strict=True)))
    return [_OURS.index(axis) for axis in next(fitting, orders[0])]


def _get(file: h5py.File, name: str) -> np.ndarray:
    return loaded(file[name]).transpose(np.argsort(_axes(file, name)))


def _put(file: h5py.File, name: str, values: np.ndarray) -> None:
    file[name][...] = values.transpose(_axes(file, name))


def _empty(keypoints: Keypoints) -> io.BytesIO:
    sizes = dict(zip(_OURS, keypoints.xy.shape, strict=True))
    edges = keypoints.limbs
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for name, axes in _USUAL.items():
            dtype, fill = (np.uint8, 0) if name == "track_occupancy" else (np.float64, np.nan)
            file.create_dataset(name, [sizes[axis] for axis in axes], dtype, fillvalue=fill, **_PACKED)
        file["node_names"] = np.array([joint.encode() for joint in keypoints.joints], bytes)
        file["track_names"] = np.array([name.encode() for name in keypoints.individuals], bytes)
        file["edge_names"] = np.array([[joint.encode() for joint in edge] for edge in edges], bytes).reshape(-1, 2)
        file["edge_inds"] = np.array([keypoints.indices(edge) for edge in edges], np.int64).reshape(-1, 2)
        file["video_path"], file["video_ind"], file["labels_path"], file["provenance"] = "", 0, "", "{}"
    return buffer
