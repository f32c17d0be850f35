"""What a fit is given: labelled inputs, and a start."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Example:
    """A model's inputs with what is known of the answer. Whatever is not known is latent.

    Parameters
    ----------
    inputs
        As for `bind`, by name.
    truth
        For outputs or variables, a point (x, y), a box (left, top, right, bottom), a label or a candidate's index; over
        time, one for each frame, and for a field an array of labels or indices. NaN, None and a negative index are
        unknown. To `fit_latent`, no truth means no instance: a negative.
    types
        The known types of variables.
    ignore
        Boxes (n, 4) of a negative that may hold an instance after all.
    present
        For optional variables, whether each is there, by frame or entry. One with a known truth is there anyway.
    """

    inputs: Mapping[str, Any] = field(repr=False)
    truth: Mapping[str, np.ndarray] | None = None
    types: Mapping[str, int] = field(default_factory=dict)
    ignore: np.ndarray | None = None
    present: Mapping[Any, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Start:
    """What a model file's `initialise` returns: starting weights, the examples to fit, and the model's options.

    `finish`, if any, is applied to the fitted weights.
    """

    weights: Mapping[Any, Any]
    examples: Sequence[Example]
    options: Mapping[str, Any]
    finish: Callable[[dict[Any, np.ndarray]], dict[Any, np.ndarray]] | None = None
