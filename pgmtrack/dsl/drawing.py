"""A model as a picture: a circle for each variable, and a line or square for the terms between them."""

from collections.abc import Sequence

import networkx as nx
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgmtrack.dsl.addends import addends
from pgmtrack.dsl.node import Member, Node

_NOW, _LATER, _SPATIAL, _TEMPORAL = "#cfe3f5", "#eeeeee", "#3b6ea5", "#c8553d"


def draw(models: Sequence[tuple[list[str], Sequence[Node]]]) -> Figure:
    """One panel for each model, given as its variables' names and its terms."""
    figure = Figure(figsize=(6 * len(models), 6), layout="constrained")
    for axes, (names, terms) in zip(figure.subplots(1, len(models), squeeze=False)[0], models, strict=True):
        _draw_one(axes, names, terms)
    return figure


def _draw_one(axes: Axes, names: list[str], terms: Sequence[Node]) -> None:
    graph = nx.Graph()
    graph.add_nodes_from(map(Member, names))
    for scope in dict.fromkeys(part.scope for term in terms for part in addends(term) if len(part.scope) > 1):
        colour = _TEMPORAL if len({member.lag for member in scope}) > 1 else _SPATIAL
        graph.add_edges_from([scope] if len(scope) == 2 else [(frozenset(scope), m) for m in scope], colour=colour)
    places = nx.kamada_kawai_layout(graph) if names and nx.is_connected(graph) else nx.spring_layout(graph, seed=0)
    members = [node for node in graph if isinstance(node, Member)]
    squares = [node for node in graph if not isinstance(node, Member)]
    nx.draw_networkx_edges(graph, places, ax=axes, edge_color=[c for *_, c in graph.edges(data="colour")], width=2)
    nx.draw_networkx_nodes(graph, places, members, 900, [_LATER if m.lag else _NOW for m in members], ax=axes)
    nx.draw_networkx_nodes(graph, places, squares, 120, _SPATIAL, node_shape="s", ax=axes)
    for member in members:
        (x, y), label = places[member], member.name + "'" * member.lag
        axes.text(x, y, label, ha="center", va="center", size=8, parse_math=False)
    axes.set_axis_off()
