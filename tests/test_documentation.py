"""Every tutorial runs and draws a picture, and so does the Python in the manual's pages."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
RUNNABLE = "commands dsl features formats learning nbest refine solvers tracking"  # the others' examples read files
PAGES = ["README.md", *(f"docs/{name}.md" for name in RUNNABLE.split())]


@pytest.mark.parametrize("tutorial", sorted(ROOT.glob("tutorials/*.py")), ids=lambda path: path.stem)
def test_a_tutorial_draws_a_picture(tutorial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(tutorial), run_name="__main__")
    assert list(tmp_path.rglob("*.png"))


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {"__name__": "__main__"})


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name)
def test_the_links_of_a_page_lead_somewhere(page):
    targets = re.findall(
        r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []
