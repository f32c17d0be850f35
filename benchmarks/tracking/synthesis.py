"""The time of one rendering, and the time and memory of the thesis's largest search. It needs no data."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import pgmtrack as pg
import pgmtrack.features as ft
from benchmarks.measure import print_table, seconds
from pgmtrack.evaluation.synthetic import Clip
from pgmtrack.features.video.scenes import Scene
from pgmtrack_models.synthesis.features.puppets import Puppet
from pgmtrack_models.synthesis.features.rendering import ARM

THESIS_SECONDS = 0.04  # for a rendering with an upper arm of 16 pixels, on one core at 3 GHz
BLOCK = 64


def scene_of(clip: Clip) -> Scene:
    return ft.scene([pg.Frame.of(picture, at) for at, picture in enumerate(clip.pictures)], clip.labels)


def resolution(clip: Clip, puppet: Puppet, arm: float) -> float:
    """That at which this figure's upper arm has so many pixels."""
    shoulder, elbow = clip.labels.select(joints=["left_shoulder", "left_elbow"]).xy[0, 0]
    return arm * ARM * puppet.rig.size / float(np.linalg.norm(elbow - shoulder))


def rendering() -> None:
    clip, random = pg.synthetic_clip(frames=1), np.random.default_rng(0)
    puppet = ft.puppet(scene_of(clip))
    render = ft.Renderer(puppet, resolution(clip, puppet, 16), "luv")
    (taken,) = seconds(lambda: render(puppet.rig.sample(BLOCK, random)), repeats=20)
    header = ["Sampling and rendering, one thread", "Pixels", "Microseconds", "Against the thesis"]
    row = ["Upper arm of 16 pixels", "{1} x {0}".format(*render.background.shape), 1e6 * taken / BLOCK]
    print_table(header, [[*row, f"{THESIS_SECONDS * BLOCK / taken:.0f}x"]])


def search(renderings: int) -> tuple[float, float, int]:
    """Seconds of wall and processor time from pictures to neighbours, and the process's peak memory in MB."""
    clip = pg.synthetic_clip(frames=100)
    start = time.perf_counter(), time.process_time()
    scene = scene_of(clip)
    puppet = ft.puppet(scene)
    ft.neighbours(ft.stabilised(scene, puppet), renderings, rounds=1, resolution=resolution(clip, puppet, 5.7))
    taken = time.perf_counter() - start[0], time.process_time() - start[1]
    return *taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def tracking() -> None:
    clip = pg.synthetic_clip(frames=100)
    trackers = {name: pg.load_tracker(name) for name in ("online", "synthesis")}
    times = seconds(*(lambda each=each: each(clip.pictures, clip.labels) for each in trackers.values()), repeats=1)
    print_table(["Tracking 100 frames", "Seconds"], zip((f"`{name}`" for name in trackers), times, strict=True))


def main() -> None:
    rendering()
    rows = []
    for renderings in (28_000, 280_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as fresh:
            rows.append([f"{renderings:,}", *fresh.submit(search, renderings).result()])
    print_table(["Renderings, arm of 5.7 pixels, 100 frames", "Seconds", "Processor seconds", "Peak memory, MB"], rows)
    tracking()


if __name__ == "__main__":
    main()
