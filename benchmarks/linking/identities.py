"""HOTA of `link` by cross-validation over sequences, without each of its stages, and of the peers. About four minutes.

`python -m benchmarks.linking.identities FOLDER` also keeps the folds' weights and tracks there.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import numpy as np

import pgmtrack as pg
from benchmarks.linking.hota import hota
from benchmarks.linking.sequences import PEERS, Clip, by_peer, clips, has_peers
from benchmarks.measure import data_folder, print_table
from pgmtrack.io.boxes.mot import write_tracks
from pgmtrack.tasks.linking.linker import FILL, filled
from pgmtrack_models.link import model, rounds
from pgmtrack_models.link.scenes import REPORTED
from pgmtrack_models.link.training import recipe

FOLDS = 4
ALL = rounds.ROUNDS
VARIANTS = {  # the rounds, and other settings; the networks are not fitted again
    "`link`": (ALL, {}),
    "without filling gaps": (ALL, {"fill": 0}),
    "without overlaps": ([own._replace(search=own.search._replace(overlap=0)) for own in ALL], {}),
    "with margins of 0": ([own._replace(margin=0) for own in ALL], {}),
    "without gaps over 0.5 s": ([own for own in ALL if own.search.seconds <= 0.5], {}),
    "one round, from frame to frame": ([ALL[0]._replace(margin=0)], {}),
    "keeping what is nobody": (ALL, {"weights": {("worth", "2"): np.r_[np.zeros((8, 1)), [[9]]]}}),
}


def fold_weights(names: Sequence[str], folder: Path) -> dict[str, pg.Weights]:
    """For each sequence, weights that were fitted without it."""
    found = dict.fromkeys(REPORTED, pg.load_model("link").weights)
    for fold in range(FOLDS):
        if not (file := folder / f"fold{fold}.npz").exists():
            pg.write_weights(file, recipe(data_folder(), ",".join(names[fold::FOLDS])))
        found |= dict.fromkeys(names[fold::FOLDS], pg.read_weights(file))
    return found


def tracks(clip: Clip, weights: pg.Weights, stages: Sequence[rounds.Round], settings: dict) -> pg.Boxes:
    with ExitStack() as stack:
        for module in (model, rounds):
            stack.enter_context(patch.object(module, "ROUNDS", stages))
        rounds._declared.cache_clear()
        changed = pg.Weights({**weights, **settings.get("weights", {})})
        return pg.link(clip.boxes, clip.fps, **settings | {"weights": changed}).tracks


def rows(sets: list[list[Clip]], folder: Path) -> Iterator[list[object]]:
    def score(some: list[Clip], found: Sequence[pg.Boxes]) -> float:
        return hota((clip.truth, own) for clip, own in zip(some, found, strict=True))

    weights = fold_weights([clip.name for some in sets[:2] for clip in some], folder)
    for name, variant in VARIANTS.items():
        found = [[tracks(clip, weights[clip.name], *variant) for clip in some] for some in sets]
        yield [name, *map(score, sets, found)]
        for clip, own in zip(sum(sets, []), sum(found, []), strict=True) if name == "`link`" else ():  # noqa: RUF017
            write_tracks(folder / f"{clip.name}.txt", own)
    videos = [{"video": data_folder() / f"pedestrians/report/{clip.name}.mp4"} for clip in sets[2]]
    seen = [tracks(clip, weights[clip.name], ALL, own) for clip, own in zip(sets[2], videos, strict=True)]
    yield ["with `--video`", "", "", score(sets[2], seen)]
    for peer in PEERS if has_peers() else ():
        best = []
        for some in sets:
            plain = by_peer(peer, some)[0]
            whole = [filled(own, FILL * clip.fps) for clip, own in zip(some, plain, strict=True)]
            best.append(max(score(some, plain), score(some, whole)))
        yield [peer, *best]


def main() -> None:
    sets = [clips("dancetrack"), clips("mot17"), [clip for clip in clips("mot15") if clip.name in REPORTED]]
    print_table(
        ["HOTA", "DanceTrack", "MOT17", " and ".join(REPORTED)], rows(sets, Path((sys.argv[1:] or [mkdtemp()])[0]))
    )


if __name__ == "__main__":
    main()
