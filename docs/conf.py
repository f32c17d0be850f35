"""The manual as a site: `sphinx-build -W -c docs . build/site`, from the root of the repository.

The pages are plain Markdown that reads the same in the repository. What only a site needs is derived here: the menu
from the links of index.md, a page for each source file that the manual links to, and the reference of the public names.
"""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.util.logging import getLogger

import pgmtrack as pg
from pgmtrack import plugins

DOCS = Path(__file__).parent.resolve()
LINK = re.compile(r"\]\((?!https?:)([^)#\s]+)")

_pages = {*DOCS.glob("*.md"), DOCS.parent / "README.md"}
_linked = {(page.parent / target).resolve() for page in _pages for target in LINK.findall(page.read_text())}

project = html_title = "pgmtrack"
extensions = ["myst_parser"]
root_doc = "docs/index"
source_suffix = {".md": "markdown", ".py": "markdown"}
include_patterns = [path.relative_to(DOCS.parent).as_posix() for path in _pages | _linked]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 4
html_theme = "furo"
html_copy_source = False
toc_object_entries_show_parents = "hide"


def complete(app: Sphinx, name: str, source: list[str]) -> None:
    path, text = Path(app.env.doc2path(name)), source[0]
    if path.suffix == ".py":
        text = f"# `{name}.py`\n\n````python\n{text}````\n"
    if path.parent != DOCS or path.suffix == ".py":
        text = f"---\norphan: true\n---\n{text}"
    source[0] = "\n".join([text, *{root_doc: menu(text), "docs/api": reference()}.get(name, ())])


def menu(index: str) -> Iterator[str]:
    """A part for each section of the index that lists pages of the manual."""
    for section in index.split("\n## ")[1:]:
        if pages := [target for target in LINK.findall(section) if "/" not in target]:
            yield "\n".join(["```{toctree}", ":hidden:", f":caption: {section.splitlines()[0]}", *pages, "```"])


def reference() -> Iterator[str]:
    homes = {name: package for package in _packages() for name in package.__all__}
    for package in _packages():
        prefix = {"features": "ft", "testing": "pgmtrack.testing"}.get(package.__name__.split(".")[1], "pg")
        yield f"\n## `{package.__name__}`\n\n{inspect.getdoc(package)}\n"
        for name in sorted(name for name, home in homes.items() if home is package):
            yield from _entry(name, getattr(package, name), f":module: {prefix}", fence=5)


def _packages() -> list[Any]:
    features = [entry.module for entry in plugins.entry_points(group="pgmtrack.features") if entry.dist.name == project]
    return [import_module(name) for name in (*(f"pgmtrack.{name}" for name in (*pg._LAYERS, "testing")), *features)]


def _entry(name: str, value: Any, option: str, fence: int) -> Iterator[str]:
    """The signature and docstring; for a class also its fields as they are declared, and its documented members."""
    is_class, about = inspect.isclass(value), value.__doc__
    if not about or about.startswith(f"{name}("):  # a dataclass without a docstring is given its signature
        getLogger(__name__).warning(f"The public name {name} has no docstring.")
    kind = "class" if is_class else "function" if callable(value) else "attribute"
    yield f"{'`' * fence}{{py:{kind}}} {name}{_parameters(value)}\n{option}\n\n{inspect.cleandoc(about or '')}\n"
    if is_class:
        if fields := re.findall(r"^    ([a-z]\w*: .*|[A-Z_]+ = .*)", inspect.getsource(value), re.MULTILINE):
            yield "\n".join(["```python", *fields, "```"])
        for member, own in vars(value).items():
            if (member == "__call__" or not member.startswith("_")) and _is_documented(own):
                yield from _entry(member, getattr(value, member), "", fence - 1)
    yield "`" * fence


def _is_documented(member: Any) -> bool:
    return hasattr(member, "__get__") and bool(member.__doc__) and not inspect.ismemberdescriptor(member)


def _parameters(value: Any) -> str:
    if not callable(value) or (inspect.isclass(value) and not inspect.isfunction(value.__init__)):
        return ""
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(value).parameters.values()]
    shown = str(inspect.Signature([p for p in parameters if p.name != "self" and not p.name.startswith("_")]))
    return re.sub(r"=<.*?>(?=[,)])", "=...", shown)  # a default that has no literal


def open_at_the_index(app: Sphinx, _: Exception | None) -> None:
    (app.outdir / "index.html").write_text(f'<meta http-equiv="refresh" content="0; url={root_doc}.html">\n')


def setup(app: Sphinx) -> None:
    app.connect("source-read", complete)
    app.connect("build-finished", open_at_the_index)
