"""The manual as a site: `sphinx-build -W -c docs . build/site`, from the root of the repository.

The pages are plain Markdown that reads the same in the repository. What only a site needs is derived here: the menu
from the links of index.md, a page for each source file that the manual links to, and the reference of the public names.
"""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.util.logging import getLogger

import pgmtrack as pg
from pgmtrack import plugins

DOCS = Path(__file__).parent.resolve()
LINK = re.compile(r"\]\((?!https?:)([^)#\s]+)")
TASKS = {
    "Declaring": ("pg", ("dsl", "compiler")),
    "Solving": ("pg", ("graph", "solvers", "device")),
    "Learning": ("pg", ("learning",)),
    "Working on video": ("pg", ("tasks", "batch", "evaluation")),
    "Values and their files": ("pg", ("data", "io")),
    "Features": ("ft", ()),
    "Checking": ("pgmtrack.testing", ("testing",)),
    **({"Torch layers": ("pgmtrack.torch", ("torch",))} if find_spec("torch") else {}),
    "Errors": ("pg", ("errors",)),
}

_pages = {*DOCS.glob("*.md"), *DOCS.parent.glob("models/*/README.md"), DOCS.parent / "README.md"}
_linked = {(page.parent / target).resolve() for page in _pages for target in LINK.findall(page.read_text())}

project = html_title = "pgmtrack"
extensions = ["myst_parser"]
root_doc = "docs/index"
source_suffix = {".md": "markdown", ".py": "markdown"}
include_patterns = [path.relative_to(DOCS.parent).as_posix() for path in _pages | _linked]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 4
myst_enable_extensions = ["deflist"]
html_theme = "furo"
html_copy_source = False
toc_object_entries_show_parents = "hide"


def complete(app: Sphinx, name: str, source: list[str]) -> None:
    path, text = Path(app.env.doc2path(name)), source[0]
    if path.suffix == ".py":
        text = f"# `{name}.py`\n\n````python\n{text}````\n"
    if path.parent != DOCS or path.suffix == ".py":
        text = f"---\norphan: true\n---\n{text}"
    added = {root_doc: menu(text), "docs/api": reference(text)}.get(name, ())
    if name == "docs/api":  # each name leads to its entry
        text = re.sub(r"`pg\.\w+`", r"{py:obj}\g<0>", text)
    source[0] = "\n".join([text, *added])


def menu(index: str) -> Iterator[str]:
    """A part for each section of the index that lists pages of the manual."""
    for section in index.split("\n## ")[1:]:
        if pages := [target for target in LINK.findall(section) if "/" not in target]:
            yield "\n".join(["```{toctree}", ":hidden:", f":caption: {section.splitlines()[0]}", *pages, "```"])


def reference(page: str) -> Iterator[str]:
    """The names in the page's table, in its order, then the others by task."""
    first = re.findall(r"`pg\.(\w+)`", page.partition("\n| To |")[2])
    yield from (line for name in first for line in _entry(name, getattr(pg, name), ":module: pg", fence=5))
    features = [entry.module for entry in plugins.entry_points(group="pgmtrack.features") if entry.dist.name == project]
    for title, (prefix, layers) in TASKS.items():
        yield f"\n## {title}\n"
        for package in map(import_module, [f"pgmtrack.{layer}" for layer in layers] or features):
            yield f"\n**{str(inspect.getdoc(package)).splitlines()[0]}**\n"
            for name in sorted(set(package.__all__) - set(first if prefix == "pg" else ()), key=str.lower):
                yield from _entry(name, getattr(package, name), f":module: {prefix}", fence=5)


def _markdown(docstring: str) -> str:
    """NumPy-style sections as lists of definitions. The rest of a docstring is Markdown already."""
    text, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring), flags=re.MULTILINE)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        definitions = re.sub(r"^(\S.*)\n {4}", r"\n`\1`\n:   ", body, flags=re.MULTILINE)
        text += f"\n**{title}**\n\n" + (f"```pycon\n{body}\n```\n" if title == "Examples" else definitions)
    return text


def _entry(name: str, value: Any, option: str, fence: int) -> Iterator[str]:
    """The signature and docstring; for a class also its fields as they are declared, and its documented members."""
    is_class, about = inspect.isclass(value), value.__doc__
    if not about or about.startswith(f"{name}("):  # a dataclass without a docstring is given its signature
        getLogger(__name__).warning(f"The public name {name} has no docstring.")
    kind = "class" if is_class else "function" if callable(value) else "attribute"
    yield f"{'`' * fence}{{py:{kind}}} {name}{_parameters(value)}\n{option}\n\n{_markdown(about or '')}\n"
    if is_class:
        if fields := re.findall(r"^    ([a-z]\w*: .*|[A-Z_]+ = .*)", inspect.getsource(value), re.MULTILINE):
            yield "\n".join(["```python", *fields, "```"])
        for member, own in vars(value).items():
            if (member == "__call__" or not member.startswith("_")) and _is_documented(own):
                yield from _entry(member, getattr(value, member), "", fence - 1)
    yield "`" * fence


def _is_documented(member: Any) -> bool:
    if isinstance(member, property) and not inspect.isfunction(member.fget):  # its docstring would be a library's
        return False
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
