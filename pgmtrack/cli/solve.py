"""`pgmtrack solve`: the best assignment, the partition function or the marginals of a graph file."""

import json
import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pgmtrack as pg


class Task(StrEnum):
    map = "map"
    pr = "pr"
    mar = "mar"


def command(
    file: Annotated[Path, Argument(help="A .uai or .bif file, which may be gzipped.")],
    evidence: Annotated[Path | None, Option(help="A UAI evidence file.")] = None,
    task: Annotated[
        Task, Option(case_sensitive=False, help="The best assignment, log Z, or all marginals.")
    ] = Task.map,
    solver: Annotated[str, Option(help="One of `pgmtrack list solvers`.")] = "auto",
    time_limit: Annotated[float | None, Option(min=0, help="Seconds, after which the best so far is printed.")] = None,
    memory_limit: Annotated[float, Option(min=0, help="In GB.")] = 4.0,
    explain: Annotated[bool, Option("--explain", help="Only say which solver auto would use, and why.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Solve a factor graph in a UAI or BIF file. Scores are natural logs."""
    sums = pg.find_solver(solver).name in ("auto", "tree", "junction_tree")
    if task is not Task.map and (time_limit is not None or not sums):
        raise pg.InputError(
            f"--task {task} always runs a junction tree to the end. Leave out --solver and --time-limit."
        )
    graph, memory = pg.read_graph(file, evidence), memory_limit * 1e9
    if explain:
        plan = pg.explain(graph, memory_limit=memory)
        print(json.dumps(vars(plan)) if as_json else plan)
        return
    result: dict[str, Any]
    if task is Task.map:
        solution = pg.solve(graph, solver, time_limit, memory_limit=memory)
        bound = solution.bound if math.isfinite(solution.bound) else None
        result = {"score": solution.score, "bound": bound, "optimal": solution.optimal}
        result["assignment"] = dict(solution.assignment)
    elif task is Task.pr:
        result = {"log_z": pg.log_z(graph, memory_limit=memory)}
    else:
        marginals = pg.marginals(graph, memory_limit=memory)
        result = {"log_z": marginals.log_z, "marginals": {name: row.tolist() for name, row in marginals.items()}}
    if graph.variables.labels and task is not Task.pr:
        result["states"] = {graph.variables.names[index]: labels for index, labels in graph.variables.labels.items()}
    print(json.dumps(result) if as_json else "\n".join(_lines(result)))


def _lines(result: dict[str, Any]) -> list[str]:
    lines = [f"{name:<9}{json.dumps(value)}" for name, value in result.items() if not isinstance(value, dict)]
    labels = result.get("states", {})
    rows = {name: labels[name][state] if labels else state for name, state in result.get("assignment", {}).items()}
    for name, row in result.get("marginals", {}).items():
        prefixes = [f"{label}=" for label in labels[name]] if labels else [""] * len(row)
        rows[name] = "  ".join(f"{prefix}{value:.6g}" for prefix, value in zip(prefixes, row, strict=True))
    width = max((len(str(name)) for name in rows), default=0)
    return lines + [""] * bool(rows) + [f"{name!s:<{width}}  {row}" for name, row in rows.items()]
