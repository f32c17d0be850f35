"""`pgmtrack explain`: what a model says, what it compiles to, and how that will be solved."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.cli.options import ModelOptions, parse_options
from pgmtrack.errors import InputError


def command(
    subject: Annotated[
        str, Argument(metavar="MODEL|FILE", help="A model's name, .py file or folder, or a UAI or BIF file.")
    ] = "online",
    video: Annotated[Path | None, Option(help="Bind to this video. By default to the demo's synthetic clip.")] = None,
    labels: Annotated[Path | None, Option(help="Its labels or predictions, for a model that reads them.")] = None,
    skeleton: Annotated[Path | None, Option(help="The limbs. By default from joint names or distances.")] = None,
    weights: Annotated[Path | None, Option(help="By default those beside the model.")] = None,
    option: ModelOptions = None,
    draw: Annotated[Path | None, Option(help="Draw the model's graph into this picture.")] = None,
) -> None:
    """Show a model's formula, its factors, and the solver that will take them."""
    from pgmtrack.atomic import refuse_overwrite
    from pgmtrack.backups import protected
    from pgmtrack.dsl.printing import key_text
    from pgmtrack.evaluation.figures import save_figure
    from pgmtrack.tasks.preview import first_window

    if subject.lower().removesuffix(".gz").endswith((".uai", ".bif")):
        if video or labels or skeleton or weights or option or draw:
            raise InputError(f"{subject} is a graph, and the options of explain are for models. Leave them out.")
        print(pg.explain(pg.read_graph(subject)))
        return
    if labels and not video:
        raise InputError("--labels needs the --video that they belong to.")
    refuse_overwrite([draw], [video, labels, skeleton, weights])
    tracker = pg.load_tracker(subject, weights, **parse_options(option))
    window = first_window(tracker, video, labels, pg.read_skeleton(skeleton) if skeleton else None)
    model, graph = window.model, window.graph

    summary = tracker.file.module.__doc__
    print(f"{tracker.file.name}: {summary.strip()}" if summary else tracker.file.name, f"{model}\n", sep="\n\n")
    print(f"inputs: {', '.join(model.inputs) or 'none'}")
    shapes = (key_text(key) + (f" {list(own.shape)}" if own.shape else "") for key, own in model.weights.items())
    print(f"weights: {'; '.join(shapes) or 'none'}\n")
    print(f"Bound to the start of {video or 'a synthetic clip'}:\n{pg.explain(graph)}")
    if draw:
        with protected([draw]):
            save_figure(draw, model.draw())
        print(f"Drew {draw}.")
