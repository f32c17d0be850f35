"""Every tutorial runs and draws a picture, and the examples of every page of the manual run, in order.

A page's Python shares one namespace, and its `pgmtrack` commands run between, in the folder of `example_files`. A block
after a line `<!-- not run: why -->` is only checked: that its Python compiles, and that its commands' options exist.
"""

import inspect
import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.main import get_command

import pgmtrack as pg
import pgmtrack.features as ft
from pgmtrack.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CARDS = sorted(ROOT.glob("models/*/README.md"))
BLOCK = re.compile(r"(<!-- not run: [^\n]+ -->\s*)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
SAVED_AS = re.compile(r"# ([\w/]+\.py)\n")  # as a block's first line: it is a file, which later examples use
NETWORK = """network lawn {}
variable rain { type discrete [2] { yes, no }; }
variable wet { type discrete [2] { yes, no }; }
probability (rain) { table 0.2, 0.8; }
probability (wet | rain) { (yes) 0.9, 0.1; (no) 0.1, 0.9; }
"""


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    """The demo's files, and a few frames of its figure under the names that the manual gives to a user's own."""
    folder, clip = tmp_path_factory.mktemp("examples"), pg.synthetic_clip(frames=6)
    run_command(["demo", "-o", str(folder / "pgmtrack-demo")])
    for name in ("clip.mp4", "videos/a.mp4", "videos/b.mp4"):
        clip.save(folder / name)
    for name in ("first.csv", "pins.csv", "labels/a.csv", "labels/b.csv"):
        pg.write_keypoints(folder / name, clip.labels)
    for name in ("truth.csv", "predictions.csv", "predictions.h5", "videos/a.csv", "videos/b.csv"):
        pg.write_keypoints(folder / name, clip.truth)
    (folder / "photos").mkdir()
    for name in ("photo.jpg", "photos/a.jpg"):
        Image.fromarray(clip.pictures[0]).save(folder / name)
    pg.write_graph(folder / "model.uai", pg.from_tables([2, 2], [((0, 1), np.eye(2))]), evidence={0: 1})
    (folder / "lawn.bif").write_text(NETWORK)
    return folder


def run_command(arguments, only_check=False):
    if only_check or arguments[0] == "label":  # which waits for clicks
        get_command(app).commands[arguments[0]].make_context(arguments[0], arguments[1:])
    else:
        expanded = [sorted(map(str, Path().glob(word))) if "*" in word else [word] for word in arguments]
        assert not app([word for words in expanded for word in words], standalone_mode=False)


def skip_without_torch(path):
    if "from pgmtrack.torch import" in path.read_text() or path.name == "devices.md":
        pytest.importorskip("torch")


def commands(block):
    """The arguments of each `pgmtrack` command in a shell example."""
    for line in re.split(r"\n|&&", block.replace("\\\n", " ")):
        if line.strip().startswith("pgmtrack "):
            yield shlex.split(line, comments=True)[1:]


@pytest.mark.parametrize("tutorial", sorted(ROOT.glob("tutorials/*.py")), ids=lambda path: path.stem)
def test_a_tutorial_draws_a_picture(tutorial, tmp_path, monkeypatch):
    skip_without_torch(tutorial)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(tutorial), run_name="__main__")
    assert list(tmp_path.rglob("*.png"))


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda path: path.name)
def test_the_examples_of_a_page_run_in_order(page, example_files, tmp_path, monkeypatch):
    skip_without_torch(page)
    if page.name == "deep.md":
        try:
            ft.load_backbone()
        except pg.InputError as error:  # without the extra, or without a connection
            pytest.skip(str(error))
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "examples"))
    namespace = {"__name__": "__main__"}
    for excuse, language, block in BLOCK.findall(page.read_text()):
        if language != "python":
            for arguments in commands(block):
                run_command(arguments, only_check=bool(excuse))
        elif saved := SAVED_AS.match(block):
            Path(saved[1]).parent.mkdir(exist_ok=True)
            Path(saved[1]).write_text(block)
        else:
            code = compile(block, page.name, "exec")
            if not excuse:
                exec(code, namespace)


@pytest.mark.parametrize("page", PAGES + CARDS, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_the_links_and_names_of_a_page_exist(page):
    text = page.read_text()
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.DOTALL))
    assert [target for target in targets if not (page.parent / target).exists()] == []

    public = {"pg": dir(pg), "ft": dir(ft)}
    names = re.findall(r"(?<![\w./])(pg|ft)\.([A-Za-z]\w*)", text)
    assert [name for module, name in names if name not in public[module] and name != "NAME"] == []

    named, modules = (re.findall(rf"python -m benchmarks{gap}([a-z][\w.]*\w)", text) for gap in (" ", r"\."))
    patterns = [*(f"*/{name}.py" for name in named), *(f"{module.replace('.', '/')}.py" for module in modules)]
    assert [pattern for pattern in patterns if not any((ROOT / "benchmarks").glob(pattern))] == []


def test_the_names_to_know_explain_every_parameter():
    unexplained = {}
    for name in re.findall(r"`pg\.(\w+)`", (ROOT / "docs/api.md").read_text().partition("\n| To |")[2]):
        value = getattr(pg, name)
        headings = re.findall(r"^(\S.*)\n {4}\S", inspect.getdoc(value), re.MULTILINE)  # as in a NumPy-style section
        unexplained[name] = set(inspect.signature(value).parameters) - set(re.findall(r"\w+", " ".join(headings)))
    assert "solve" in unexplained
    assert {name: parameters for name, parameters in unexplained.items() if parameters} == {}


def test_the_index_lists_every_page_and_tutorial():
    index = (ROOT / "docs/index.md").read_text()
    files = [*ROOT.glob("docs/*.md"), *ROOT.glob("tutorials/*.py")]
    assert {file.name for file in files if f"{file.name})" not in index} == {"index.md"}
