"""Saving a Matplotlib figure, and the curves of PCK and of misses. None needs a display."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pgmtrack.atomic import PathLike, buffered
from pgmtrack.errors import InputError
from pgmtrack.evaluation.accuracy import Accuracy
from pgmtrack.evaluation.misses import Misses

PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")


def check_picture_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"Can't draw into {path}. End its name in {' or '.join(PICTURE_SUFFIXES)}.")


def save_figure(path: PathLike, figure: Figure) -> None:
    check_picture_name(path)
    with buffered(path) as buffer:
        figure.savefig(buffer, format=Path(path).suffix[1:].lower(), dpi=120)


def literal(name: str) -> str:
    """A user's name as Matplotlib should show it, and not as a formula."""
    return name.replace("$", r"\$")


def plot_pck(path: PathLike, curves: Mapping[str, Accuracy]) -> None:
    """Draw PCK against its threshold.

    Parameters
    ----------
    path
        A .png, .svg, .pdf or .jpg file.
    curves
        The results of `evaluate`, by their names in the legend.
    """
    figure = Figure(figsize=(5.5, 4), layout="constrained")
    axes = figure.subplots()
    thresholds = np.linspace(0, 0.5, 101)
    lines = [axes.plot(thresholds, [accuracy.pck(t) for t in thresholds])[0] for accuracy in curves.values()]
    axes.legend(lines, map(literal, curves), loc="lower right")
    axes.set(xlabel="threshold (body sizes)", ylabel="PCK (%)", xlim=(0, 0.5), ylim=(0, 101))
    axes.grid(alpha=0.3)
    save_figure(path, figure)


def plot_misses(path: PathLike, curves: Mapping[str, Misses]) -> None:
    """Draw the miss rate against false positives per image.

    Parameters
    ----------
    path
        A .png, .svg, .pdf or .jpg file.
    curves
        The results of `evaluate_boxes`, by their names in the legend, which adds the log-average.
    """
    figure = Figure(figsize=(5.5, 4), layout="constrained")
    axes = figure.subplots()
    ticks = (2, 5, 10, 20, 30, 50, 70, 100)
    lines = []
    for misses in curves.values():
        false, missed = misses.curve
        lines += axes.step(false.clip(1e-4), missed.clip(ticks[0]), where="post")
    names = [f"{misses.log_average:.1f}% {literal(name)}" for name, misses in curves.items()]
    axes.legend(lines, names, loc="lower left")
    axes.set(xscale="log", yscale="log", xlim=(1e-3, 10), ylim=(ticks[0], 105))
    axes.set(xlabel="false positives per image", ylabel="miss rate (%)")
    axes.set_yticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    save_figure(path, figure)
