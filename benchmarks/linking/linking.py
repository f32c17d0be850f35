"""The time that `link` takes for a frame, beside ByteTrack; and its time and memory on an hour of video."""

import tracemalloc
from dataclasses import replace

import numpy as np

import pgmtrack as pg
from benchmarks.linking.sequences import Clip, by_peer, clips, has_peers
from benchmarks.measure import print_table, seconds
from pgmtrack.tasks.linking.linker import links_of


def beside_peer(name: str, some: list[Clip], peers: bool) -> tuple[object, ...]:
    frames = sum(int(clip.boxes.frames[-1]) + 1 for clip in some)
    (ours,) = seconds(lambda: [pg.link(clip.boxes, clip.fps) for clip in some], repeats=2)
    theirs = by_peer("ByteTrack", some)[1] if peers else np.nan
    return (
        name,
        sum(len(clip.boxes) for clip in some) / frames,
        1e3 * ours / frames,
        1e3 * theirs / frames,
        theirs / ours,
    )


def lengthened(clip: Clip, minutes: int) -> tuple[object, ...]:
    """The clip forward and backward, again and again. Memory is the model's, beyond its input."""
    period, count = int(clip.boxes.frames[-1]) + 1, int(60 * minutes * clip.fps)
    turns, places = np.divmod(np.arange(count), period)
    shown = np.where(turns % 2, period - 1 - places, places)
    starts, stops = np.searchsorted(clip.boxes.frames, [shown, shown + 1])
    rows = np.concatenate(list(map(np.arange, starts, stops)))
    boxes = replace(clip.boxes[rows], frames=np.arange(count).repeat(stops - starts))
    (time,) = seconds(lambda: pg.link(boxes, clip.fps), repeats=1, warm=False)
    instances = pg.Instances.of_boxes(boxes, clip.fps)
    tracemalloc.start()
    links_of(instances)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return minutes, len(boxes), time, 1e3 * time / count, peak / 1e6


def main() -> None:
    sets, peers = {name: clips(name) for name in ("dancetrack", "mot17", "mot15")}, has_peers()
    header = ["ms a frame", "Boxes a frame", "link", "ByteTrack", "ByteTrack over link"]
    print_table(header, (beside_peer(name, some, peers) for name, some in sets.items()))
    rows = (lengthened(sets["dancetrack"][2], minutes) for minutes in (6, 60))
    print_table(["Minutes of dancers", "Boxes", "s", "ms a frame", "Peak MB"], rows)


if __name__ == "__main__":
    main()
