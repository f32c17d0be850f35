"""SLEAP's projects (.slp), through sleap-io. Where a person corrected a prediction, the correction is what is read."""

import io
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pgmtrack.atomic import atomic
from pgmtrack.data.keypoints import Keypoints
from pgmtrack.data.skeleton import Skeleton, mirror_pairs
from pgmtrack.errors import InputError
from pgmtrack.io.keypoints.instances import NEW, Instance, Listing, assemble, changed_poses


@dataclass(frozen=True, eq=False)
class Contents:
    labels: Any  # sleap_io.Labels
    listing: Listing  # a record is a pose's place among the instances of its frame


def recognises(path: Path) -> bool:
    return path.stat().st_size > 0


def read(path: Path) -> tuple[Keypoints, Contents]:
    labels = _load(path)
    videos = {id(frame.video) for frame in labels.labeled_frames}
    if len(videos) > 1:
        raise InputError(f"It has poses for {len(videos)} videos. Export each from SLEAP, as an analysis file.")
    skeleton = _skeleton(labels.skeletons)
    instances = [instance for frame in labels.labeled_frames for instance in _instances(frame)]
    frames = {frame.frame_idx: frame for frame in labels.labeled_frames}
    listing = assemble(skeleton.joints, instances, frames, [track.name for track in labels.tracks])
    return replace(listing.keypoints, skeleton=skeleton), Contents(labels, listing)


def read_skeleton(path: Path) -> Skeleton:
    """From a project, or from the JSON that SLEAP saves a skeleton as."""
    loaded = _load(path).skeletons if path.suffix.lower() == ".slp" else _sleap_io().load_skeleton(path.resolve())
    return _skeleton(loaded if isinstance(loaded, list) else [loaded])


def write(path: Path, keypoints: Keypoints, contents: object) -> None:
    sio = _sleap_io()
    listing = contents.listing if isinstance(contents, Contents) else None
    labels = contents.labels.copy(open_videos=False) if isinstance(contents, Contents) else _empty(path, keypoints)
    frames = {frame.frame_idx: frame for frame in labels.labeled_frames}
    tracks = {track.name: track for track in labels.tracks}
    for pose in changed_poses(keypoints, listing):
        instances = frames[pose.frame].instances
        if pose.track is not None and pose.track not in tracks:
            tracks[pose.track] = sio.Track(pose.track)
        predicted = partial(sio.PredictedInstance.empty, labels.skeletons[0], score=float(pose.points[:, 2].mean()))
        if pose.record == NEW:
            instances.append(sio.Instance.empty(labels.skeletons[0]) if pose.labelled else predicted())
        elif not pose.labelled and not _is_predicted(instances[pose.record]):  # SLEAP trains on user instances
            instances[pose.record] = predicted()
        instance = instances[pose.record]  # a new one is the last
        instance.track = tracks.get(pose.track)
        instance.points["xy"], instance.points["visible"] = pose.points[:, :2], ~np.isnan(pose.points[:, 0])
        if _is_predicted(instance):
            instance.points["score"] = pose.points[:, 2]
    labels.tracks += [track for track in tracks.values() if track not in labels.tracks]
    with atomic(path) as temporary:
        buffer = _NamedBuffer(temporary)
        sio.save_slp(labels, buffer, embed=None, verbose=False)  # None copies embedded frames
        temporary.write_bytes(buffer.getbuffer())


class _NamedBuffer(io.BytesIO):
    """A path to sleap-io, and a file in memory to h5py, which crashes if the disk fills while it writes."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __fspath__(self) -> str:
        return str(self.path)


def _sleap_io() -> Any:
    try:
        import sleap_io
    except ImportError:
        raise InputError('SLEAP projects need the package sleap-io. Run: pip install "pgmtrack[sleap]"') from None
    return sleap_io


def _load(path: Path) -> Any:
    return _sleap_io().load_slp(str(path.resolve()), open_videos=False)


def _is_predicted(instance: Any) -> bool:
    return "score" in instance.points.dtype.names


def _instances(frame: Any) -> list[Instance]:
    shown = set(map(id, frame.user_instances + frame.unused_predictions if frame.user_instances else frame.instances))
    found = []
    for place, instance in enumerate(frame.instances):
        if id(instance) in shown:
            labelled = not _is_predicted(instance)
            scores = np.ones(len(instance.points)) if labelled else instance.points["score"]
            points, track = np.column_stack([instance.numpy(), scores]), instance.track and instance.track.name
            found.append(Instance(frame.frame_idx, track, points, place, labelled))
    return found


def _skeleton(skeletons: list[Any]) -> Skeleton:
    if len({tuple(skeleton.node_names) for skeleton in skeletons}) != 1:
        raise InputError(f"It has {len(skeletons)} skeletons, and exactly one is needed.")
    skeleton = skeletons[0]
    return Skeleton.from_edges(skeleton.edge_names, skeleton.node_names, skeleton.symmetry_names)


def _empty(path: Path, keypoints: Keypoints) -> Any:
    """A project with the video of the keypoints' own, or else one named like the file, which SLEAP then asks for."""
    sio = _sleap_io()
    video = sio.Video(path.with_suffix(".mp4").name, open_backend=False)
    if keypoints.origin and isinstance(own := keypoints.origin.contents, Contents) and own.labels.labeled_frames:
        video = own.labels.labeled_frames[0].video
    frames = [sio.LabeledFrame(video, frame) for frame in keypoints.frames.tolist()]
    tracks = [sio.Track(name) for name in keypoints.tracks]
    mirrored = keypoints.skeleton.mirrored if keypoints.skeleton else mirror_pairs(keypoints.joints)
    symmetries = [pair for pair in mirrored if set(pair) <= set(keypoints.joints)]
    skeleton = sio.Skeleton(list(keypoints.joints), list(keypoints.limbs), symmetries)
    return sio.Labels(frames, [video], [skeleton], tracks)
