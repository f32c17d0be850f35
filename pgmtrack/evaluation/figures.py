"""Saving a Matplotlib figure, and the PCK curve. Neither needs a display."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pgmtrack.errors import InputError
from pgmtrack.evaluation.accuracy import Accuracy
from pgmtrack.io.atomic import PathLike, atomic

PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")


def check_picture_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"Can't draw into {path}. End its name in {' or '.join(PICTURE_SUFFIXES)}.")


def save_figure(path: PathLike, figure: Figure) -> None:
    check_picture_name(path)
    with atomic(path) as temporary:
        figure.savefig(temporary, format=temporary.suffix[1:].lower(), dpi=120)


def literal(name: str) -> str:
    """A user's name as Matplotlib should show it, and not as a formula."""
    return name.replace("$", r"\$")


def plot_pck(path: PathLike, curves: Mapping[str, Accuracy]) -> None:
    """Draw PCK against its threshold, a curve for each named result."""
    figure = Figure(figsize=(5.5, 4), layout="constrained")
    axes = figure.subplots()
    thresholds = np.linspace(0, 0.5, 101)
    lines = [axes.plot(thresholds, [accuracy.pck(t) for t in thresholds])[0] for accuracy in curves.values()]
    axes.legend(lines, map(literal, curves), loc="lower right")
    axes.set(xlabel="threshold (body sizes)", ylabel="PCK (%)", xlim=(0, 0.5), ylim=(0, 101))
    axes.grid(alpha=0.3)
    save_figure(path, figure)
