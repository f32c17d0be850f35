"""`pgmtrack solve`: the best assignment, log Z, the marginals or the marginal MAP of a graph file."""

import json
import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pgmtrack as pg
from pgmtrack.cli.options import Device


class Task(StrEnum):
    map = "map"
    pr = "pr"
    mar = "mar"
    mmap = "mmap"


class Method(StrEnum):
    exact = "exact"
    approximate = "approximate"
    bp = "bp"
    trw = "trw"
    gibbs = "gibbs"


def command(
    file: Annotated[Path, Argument(help="A .uai or .bif file, which may be gzipped.")],
    evidence: Annotated[Path | None, Option(help="A UAI evidence file.")] = None,
    task: Annotated[
        Task, Option(case_sensitive=False, help="The best assignment, log Z, all marginals, or the marginal MAP.")
    ] = Task.map,
    query: Annotated[Path | None, Option(help="For mmap: a UAI query file, of the variables to maximise over.")] = None,
    method: Annotated[
        Method, Option(case_sensitive=False, help="For pr and mar. All but exact take graphs of any width.")
    ] = Method.exact,
    solver: Annotated[str, Option(help="For map: one of `pgmtrack list solvers`.")] = "auto",
    time_limit: Annotated[float | None, Option(min=0, help="Seconds, after which the best so far is printed.")] = None,
    memory_limit: Annotated[float, Option(min=0, help="In GB.")] = 4.0,
    device: Device = None,
    explain: Annotated[bool, Option("--explain", help="Only say which solver auto would use, and why.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Solve a factor graph in a UAI or BIF file. Scores are natural logs."""
    _check(task, query, method, solver, time_limit)
    graph, memory = pg.read_graph(file, evidence), memory_limit * 1e9
    if explain:
        plan = pg.explain(graph, memory_limit=memory)
        print(json.dumps(vars(plan)) if as_json else plan)
        return
    result: dict[str, Any]
    if task is Task.map:
        solution = pg.solve(graph, solver, time_limit, memory_limit=memory, device=device)
        result = {"score": solution.score, "bound": _finite(solution.bound), "optimal": solution.optimal}
        result["assignment"] = dict(solution.assignment)
    elif query:
        with pg.use_device(device):
            best = pg.marginal_map(graph, pg.read_query(query, graph), memory_limit=memory)
        result = {"score": best.score, "assignment": best.assignment}
    elif task is Task.pr and method is Method.exact:
        result = {"log_z": pg.log_z(graph, memory_limit=memory, device=device)}
    else:
        marginals = pg.marginals(graph, method.value, memory_limit=memory, time_limit=time_limit, device=device)
        result = {"log_z": _finite(marginals.log_z)}
        if method is not Method.exact:
            result["log_z_bounds"] = [_finite(bound) for bound in marginals.log_z_bounds]
            result |= {"exact": marginals.exact, "method": marginals.method, "converged": marginals.converged}
        if task is Task.mar:
            result["marginals"] = {name: row.tolist() for name, row in marginals.items()}
    if graph.variables.labels and task is not Task.pr:
        result["states"] = {graph.variables.names[index]: labels for index, labels in graph.variables.labels.items()}
    print(json.dumps(result) if as_json else "\n".join(_lines(result)))


def _check(task: Task, query: Path | None, method: Method, solver: str, time_limit: float | None) -> None:
    """Refuse options that the task would ignore."""
    if (task is Task.mmap) != (query is not None):
        raise pg.InputError("--task mmap and --query FILE go together. The file lists the variables to maximise over.")
    if task in (Task.map, Task.mmap) and method is not Method.exact:
        raise pg.InputError(f"--method is for --task pr and mar. Leave it out of --task {task}.")
    eliminates = pg.find_solver(solver).name in ("auto", "tree", "junction_tree")
    if task is not Task.map and not (eliminates and (time_limit is None or method is not Method.exact)):
        raise pg.InputError(
            f"--task {task} runs a junction tree to the end, so leave out --solver and --time-limit. "
            "For pr and mar, --method approximate takes a --time-limit."
        )


def _finite(value: float) -> float | None:
    """JSON has no infinity."""
    return value if math.isfinite(value) else None


def _lines(result: dict[str, Any]) -> list[str]:
    fields = {name: json.dumps(value) for name, value in result.items() if not isinstance(value, dict)}
    lines = [f"{name:<{max(7, *map(len, fields))}}  {value}" for name, value in fields.items()]
    labels = result.get("states", {})
    rows = {name: labels[name][state] if labels else state for name, state in result.get("assignment", {}).items()}
    for name, row in result.get("marginals", {}).items():
        prefixes = [f"{label}=" for label in labels[name]] if labels else [""] * len(row)
        rows[name] = "  ".join(f"{prefix}{value:.6g}" for prefix, value in zip(prefixes, row, strict=True))
    width = max((len(str(name)) for name in rows), default=0)
    return lines + [""] * bool(rows) + [f"{name!s:<{width}}  {row}" for name, row in rows.items()]
