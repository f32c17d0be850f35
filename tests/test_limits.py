"""Input past a limit of docs/limits.md, or made to be slow to read, is refused under a cap on memory and time."""

import gzip
import json
import os
import re
import subprocess
import sys
import zipfile
from itertools import zip_longest
from pathlib import Path

import av
import h5py
import pytest
from PIL import Image

import pgmtrack as pg
from pgmtrack.jit.threads import THREAD_SETTINGS

pytest.importorskip("resource")

# One process tries every case: a command, or Python if it begins with "pg.". For each it may take half a gigabyte more
# than its imports, and ten CPU seconds.
CAPPED = """
import json, resource, sys, time
import numpy as np
import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.cli import main

def rig(views):
    camera = pg.synthetic_rig(frames=2).cameras[0]
    cameras = [pg.Camera(str(n), camera.matrix, camera.rotation, camera.translation) for n in range(len(views))]
    return {str(n): poses(*shape) for n, shape in enumerate(views)}, cameras

def poses(*shape):
    frames, individuals, joints = (tuple(map(str, range(size))) for size in shape)
    return pg.Keypoints(joints, individuals, np.arange(len(frames)), np.ones((*shape, 2)), np.ones(shape))

def gap(frames):
    a, seen = pg.Variable("a", pg.Real(1)), np.r_[1.0, 1.0, np.full(frames, np.nan), 1.0, 1.0]
    near = pg.Model(-pg.nansum((a - pg.per_frame(pg.Input("seen"))) ** 2))
    model = pg.over_time(near, -pg.norm(a.next.next - 2 * a.next + a) ** 2)
    return pg.bind(model, seen=seen[:, None])

many, few = pg.Field("many", 3000, 3000), pg.Field("few", 60, 2)
WEIGHTS = pg.Model(*(pg.weight(name) * few for name in "abc"))
pg.run_tasks, pg.track_tasks, pg.detect_tasks, pg.refine, pg.triangulate, pg.solve(pg.read_graph("small.uai"))
pg.solve(gap(5)), pg.log_z(pg.from_tables([2] * 3, [((a, (a + 1) % 3), np.eye(2)) for a in range(3)]))
with open("/proc/self/statm") as sizes:
    memory = int(sizes.read().split()[0]) * resource.getpagesize() + 2**29
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
for line in sys.argv[1:]:
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10, resource.getrlimit(resource.RLIMIT_CPU)[1]))
    try:
        eval(line) if line.startswith("pg.") else main(line.split())
        message = "It was not refused."
    except (SystemExit, pg.PgmtrackError, MemoryError) as stop:
        message = str(stop)
    print("Result:", json.dumps(message), flush=True)
"""
TRACK = "track clip.mp4 -o out.csv"
SYNTHESIS = f"{TRACK} --labels labels.csv --model synthesis --option"
# By how its row in the manual begins, each limit's cases and a part of their messages.
LIMITS = {
    "A frame of video": {"track huge.mov --labels labels.csv -o out.csv": "the limit is 67,108,864 pixels"},
    "A picture": {"detect huge.png -o out.txt": "too large"},
    "A table of keypoints": {
        "convert frames.json out.csv": "at most 200,000,000",
        "convert rows.csv out.h5": "at most 200,000,000",
        "convert hollow.analysis.h5 out.csv": "at most 200,000,000",
    },
    "A line of a CSV file": {"convert sparse.csv out.h5": "4,194,304", "link sparse.txt -o out.txt": "4,194,304"},
    "A JSON file": {"convert sparse.json out.csv": "1,073,741,824", "convert zipped.csv.gz out.h5": "more than 1 GiB"},
    "A skeleton": {f"{TRACK} --labels labels.csv --skeleton sparse.yaml": "at most 4,194,304 bytes"},
    "A calibration": {"triangulate labels.csv --calibration sparse.toml -o out.csv": "at most 4,194,304 bytes"},
    "A weights file": {f"{TRACK} --labels labels.csv --weights bomb.npz": "the limit for weights"},
    "A UAI, BIF or evidence file": {
        "solve zipped.uai.gz": "over 1,073,741,824 bytes",
        "solve sparse.bif": "over 1,073,741,824 bytes",
        "solve small.uai --evidence sparse.evid": "over 1,073,741,824 bytes",
    },
    "A UAI table": {
        "solve states.uai": "the limit is 134,217,728",
        "solve table.uai": "the limit is 134,217,728",
        "solve defaults.bif": "the limit of 134,217,728",
    },
    "The variables of one table": {"solve parents.bif": "the limit is 60"},
    "A solver's memory": {"solve clique.uai --solver junction_tree": "limit"},
    "Exact marginals": {"solve clique.uai --task pr": "limit", "solve clique.uai --task mar": "limit"},
    "`brute_force`": {"solve clique.uai --solver brute_force": "16,777,216 assignments"},
    "The labels of a declared variable": {"pg.Variable('a', 10**12)": "1 to 10,000,000"},
    "A field": {
        "pg.bind(pg.Model(1.0 * pg.Field('a', (10**5, 10**5), 2)))": "the limit is 268,435,456",
        "pg.bind(pg.Model(abs(many[1:] - many[:-1] * np.arange(2999.0))))": "needs tables of 216 GB",
    },
    "The largest value of a count": {"pg.bind(pg.Model(pg.require((10**7 * few).sum() == 5)))": "is 67,108,864"},
    "The tables of counters": {
        "pg.log_z(pg.bind(pg.Model(pg.require((10**4 * few).sum() == 10**5), few[1:] != few[:-1])))": "268,435,456"
    },
    "A gap that only accelerations bridge": {"pg.solve(gap(100_000))": "does not determine"},
    "A grid search": {
        "pg.fit(WEIGHTS, method='grid', grid=dict.fromkeys('abc', range(1000)), error=len)": "1 to 100,000"
    },
    "`ft.scene`": {"pg.bind(pg.Model(ft.scene([0] * 10**6, None).size * few))": "1 to 1000 frames"},
    "`link`": {"link crowd.txt -o out.txt": "over 5,000 detections"},
    "`refine`": {"pg.refine(poses(100, 1, 10_000))": "at most 200"},
    "`triangulate`": {
        "pg.triangulate(*rig([(5, 1, 3)] * 33))": "2 to 32 cameras",
        "pg.triangulate(*rig([(5, 1, 10_000)] * 2))": "takes 200",
        "pg.triangulate(*rig([(5, 10_000, 3)] * 2))": "takes 100",
        "pg.triangulate(*rig([(1, 100, 200), (6000, 1, 200)]))": "at most 200,000,000",
    },
    "`synthesis`": {
        f"{SYNTHESIS} renderings=10000000000": "10,000,000",
        f"{SYNTHESIS} rounds=1000000": "1,000",
        "pg.bind(pg.Model(ft.neighbours(None, keep=10**6).size * few))": "1,000",
        f"{SYNTHESIS} resolution=1000": "from 1 to 32",
    },
    "`deep` without labels": {"pg.bind(pg.Model(ft.found_maps([], None, zoom=100).size * few))": "at most 4"},
    "`stitched`": {f"{TRACK} --model stitched --option poses=1000000": "1 to 1000 poses"},
    "`paths` without labels": {f"{TRACK} --model paths --option paths=1000000": "1 to 300 paths"},
    "A search by parts": {f"{TRACK} --option zoom=100": "up to 8"},
}
SLOW_TO_READ = {
    "solve variables.uai": "the file ends before",
    "solve small.uai --evidence many.evid": "expected 100000000 pairs",
    "solve digits.uai": "expected a number",
    "solve spaces.bif": "needs a line such as",
    "solve properties.bif": "expected a whole network",
}
CASES = {line: part for cases in (*LIMITS.values(), SLOW_TO_READ) for line, part in cases.items()}


def variables(names, size):
    states = ", ".join(map(str, range(size)))
    return "".join(f"variable {name} {{ type discrete [ {size} ] {{ {states} }}; }}\n" for name in names)


def write_graphs(folder):
    pairs = [(a, b) for a in range(50) for b in range(a)]
    many = [f"v{number}" for number in range(100)]
    rows = "".join(f"probability ( {child} | {', '.join(many[:25])} ) {{ default 1, 0; }}\n" for child in many[25:28])
    texts = {
        "small.uai": "MARKOV 1 2 1 1 0 2 1 1",
        "variables.uai": "MARKOV 100000000 2 2",
        "states.uai": "MARKOV 2 100000000 100000000 0",
        "table.uai": "MARKOV 3 1000 1000 1000 1 3 0 1 2 1000000000 1",
        "defaults.bif": variables(many[:28], 2) + rows,
        "parents.bif": variables(many, 1) + f"probability ( {', '.join(many)} ) {{ table 1; }}",
        "many.evid": "100000000 0 1",
        "digits.uai": "MARKOV 1 " + "1" * 10**6 + "x",
        "spaces.bif": "variable A { type discrete [ 1 ] { a }" + " " * 10**6 + "x }",
        "properties.bif": "network a " + "{property " * 10**5,
        "clique.uai": f"MARKOV 50 {'2 ' * 50} {len(pairs)} " + "".join(f"2 {a} {b} " for a, b in pairs),
    }
    texts["clique.uai"] += "4 1 2 2 1 " * len(pairs)
    for name, text in texts.items():
        (folder / name).write_text(text)


def write_large_files(folder):
    for suffix in ("uai", "csv"):
        (folder / f"zipped.{suffix}.gz").write_bytes(gzip.compress(b"0 " * 2**20) * 1024)
    for suffix in ("bif", "evid", "csv", "txt", "json", "yaml", "toml"):
        with (folder / f"sparse.{suffix}").open("wb") as file:
            file.truncate(2**30 + 1)
    names = "".join(f",{joint}" * 3 for joint in range(1000))
    (folder / "rows.csv").write_text(f"bodyparts{names}\ncoords{',x,y,likelihood' * 1000}\n" + "0\n" * 200_001)
    (folder / "crowd.txt").write_text("1,-1,1,1,9,9,1\n" * 50_000)
    with h5py.File(folder / "hollow.analysis.h5", "w") as file:
        file.create_dataset("tracks", (1, 2, 1, 10**10), float, chunks=True)
        file["node_names"], file["track_names"] = [b"a"], [b"b"]


def write_media(folder):
    with av.open(folder / "huge.mov", "w") as container:
        stream = container.add_stream("png", 30)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = 10_000, 10_000, "monob"
        picture = av.VideoFrame(10_000, 10_000, "monob")
        picture.planes[0].update(bytes(picture.planes[0].buffer_size))
        container.mux(stream.encode(picture))
        container.mux(stream.encode())
    pg.synthetic_clip(frames=3).save(folder / "clip.mp4")
    Image.new("1", (14_000, 14_000)).save(folder / "huge.png")
    pg.write_keypoints(folder / "labels.csv", pg.Keypoints.single("ab", [[[1, 2], [3, 4]]]))
    with zipfile.ZipFile(folder / "bomb.npz", "w") as archive:
        archive.writestr("header.npy", b"")
        archive.filelist[0].file_size = 2**32
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in range(20_000)]
    poses = [{"id": n, "image_id": n, "track_id": n, "category_id": 1, "keypoints": [1, 1, 2]} for n in range(20_000)]
    categories = [{"id": 1, "name": "dot", "keypoints": ["a"]}]
    (folder / "frames.json").write_text(json.dumps({"images": images, "annotations": poses, "categories": categories}))


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    if not Path("/proc/self/statm").exists():
        pytest.skip("needs Linux, to cap memory")
    folder = tmp_path_factory.mktemp("limits")
    write_graphs(folder)
    write_media(folder)
    write_large_files(folder)
    environment = os.environ | dict.fromkeys(THREAD_SETTINGS, "1")
    done = subprocess.run([sys.executable, "-c", CAPPED, *CASES], cwd=folder, env=environment, capture_output=True)
    results = re.findall(r"^Result: (.*)", done.stdout.decode(), re.MULTILINE)
    stopped = f"The process was stopped, on this input or an earlier one. {done.stderr.decode()[-1000:]}"
    return dict(zip_longest(CASES, map(json.loads, results), fillvalue=stopped))


@pytest.mark.parametrize("line", CASES)
def test_it_is_refused_with_the_cause(messages, line):
    assert CASES[line] in messages[line]


def test_every_row_of_the_manual_has_a_case():
    manual = (Path(__file__).parents[1] / "docs" / "limits.md").read_text()
    rows = re.findall(r"^\| (?!Input |Work |---)(.*?) \|", manual, re.MULTILINE)
    assert len(rows) >= len(LIMITS)
    assert [row for row in rows if not row.startswith(tuple(LIMITS))] == []
