"""Input past a limit of docs/limits.md, or made to be slow to read, is refused under a cap on memory and time."""

import gzip
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import pgmtrack as pg
from pgmtrack.jit.threads import THREAD_SETTINGS

pytest.importorskip("resource")

# One process tries every command. For each it may take half a gigabyte more than its imports, and ten CPU seconds.
CAPPED = """
import json, resource, sys, time
import pgmtrack as pg
from pgmtrack.cli import main

pg.read_graph, pg.run_tasks, pg.track_tasks, pg.detect_tasks, pg.solve(pg.read_graph("small.uai"))
with open("/proc/self/statm") as sizes:
    memory = int(sizes.read().split()[0]) * resource.getpagesize() + 2**29
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
for line in sys.argv[1:]:
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10, resource.getrlimit(resource.RLIMIT_CPU)[1]))
    try:
        main(line.split())
    except SystemExit as stop:
        print(json.dumps(stop.code), flush=True)
"""
CASES = {
    "solve zipped.uai.gz": "over 1,073,741,824 bytes",
    "solve sparse.bif": "over 1,073,741,824 bytes",
    "solve variables.uai": "the file ends before",
    "solve states.uai": "the limit is 134,217,728",
    "solve table.uai": "the limit is 134,217,728",
    "solve defaults.bif": "the limit of 134,217,728",
    "solve parents.bif": "the limit is 60",
    "solve small.uai --evidence many.evid": "expected 100000000 pairs",
    "solve digits.uai": "expected a number",
    "solve spaces.bif": "needs a line such as",
    "solve properties.bif": "expected a whole network",
    "solve clique.uai --task pr": "limit",
    "track huge.mov --labels labels.csv -o out.csv": "the limit is 67,108,864 pixels",
    "track huge.mov --labels labels.csv -o out.csv --weights bomb.npz": "the limit for weights",
    "detect huge.png -o out.txt": "too large",
    "convert frames.json out.csv": "at most 200,000,000",
}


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
    (folder / "zipped.uai.gz").write_bytes(gzip.compress(b"0 " * 2**20) * 1024)
    with (folder / "sparse.bif").open("wb") as file:
        file.truncate(2**30 + 1)


def write_media(folder):
    with av.open(folder / "huge.mov", "w") as container:
        stream = container.add_stream("png", 30)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = 10_000, 10_000, "monob"
        picture = av.VideoFrame(10_000, 10_000, "monob")
        picture.planes[0].update(bytes(picture.planes[0].buffer_size))
        container.mux(stream.encode(picture))
        container.mux(stream.encode())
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
    environment = os.environ | dict.fromkeys(THREAD_SETTINGS, "1")
    pg.log_z(pg.from_tables([2] * 3, [((a, (a + 1) % 3), np.eye(2)) for a in range(3)]))  # compiles outside the cap
    done = subprocess.run([sys.executable, "-c", CAPPED, *CASES], cwd=folder, env=environment, capture_output=True)
    return dict(zip(CASES, map(json.loads, done.stdout.splitlines()), strict=False))


@pytest.mark.parametrize("line", CASES)
def test_it_is_refused_with_the_cause(messages, line):
    assert CASES[line] in messages.get(line, "The process was stopped, on this input or an earlier one.")
