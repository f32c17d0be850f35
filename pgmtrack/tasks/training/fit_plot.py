"""A picture of how a fit went."""

from matplotlib.figure import Figure

from pgmtrack.atomic import PathLike
from pgmtrack.compiler.weight_files import Weights
from pgmtrack.errors import InputError
from pgmtrack.evaluation.figures import save_figure

_TITLES = {"error": "error on the examples", "objective": "objective"}


def plot_fit(path: PathLike, weights: Weights) -> None:
    """Draw the error and the objective, where there is one, against the steps of the fit that gave these weights."""
    history = weights.about.get("history", [])
    names = [name for name in _TITLES if any(name in step for step in history)]
    if not names:
        raise InputError("These weights hold no history of a fit, so there is nothing to draw.")
    figure = Figure(figsize=(4.5 * len(names), 3.5), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        steps = [number for number, step in enumerate(history) if name in step]
        axes.plot(steps, [history[number][name] for number in steps], marker=".")
        axes.set(xlabel="step", ylabel=_TITLES[name])
        axes.locator_params(axis="x", integer=True)
        axes.grid(alpha=0.3)
    save_figure(path, figure)
