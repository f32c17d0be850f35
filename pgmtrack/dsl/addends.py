"""A term as a sum of parts, each over as few variables as its algebra allows."""

from pgmtrack.dsl.node import Node, make

_COMMUTE_WITH_SUMS = ("negative", "path_sum", "path_mean")
_DEEPEST_DIFFERENCE = 30  # a deeper one is a link in a long sum, whose scope takes long to list


def addends(term: Node, whole_differences: bool = False) -> list[Node]:
    """Parts that add up to the term. `w * (f(a, b) + g(b, c))` gives two pairs, not a factor of three variables."""
    parts, stack = [], [term]
    while stack:  # a loop, because Python's `sum` nests as deep as it is long
        node = stack.pop()
        if whole_differences and _is_difference(node):
            parts.append(node)
        elif node.op == "add":
            stack += reversed(node.args)
        elif node.op == "subtract":
            stack += [make("negative", node.args[1:]), node.args[0]]
        else:
            parts += _distributed(node, whole_differences)
    return parts


def _is_difference(node: Node) -> bool:
    """Whether it is like `a.x - b.x`, in which an offset cancels."""
    if node.op != "subtract" or node.depth > _DEEPEST_DIFFERENCE:
        return False
    return all(len(arg.scope) == 1 for arg in node.args) and len(node.scope) == 2


def _distributed(node: Node, whole_differences: bool) -> list[Node]:
    if len(node.scope) < 2:
        return [node]
    if node.op in _COMMUTE_WITH_SUMS or (node.op in ("multiply", "divide") and not node.args[1].scope):
        at = 0
    elif node.op == "multiply" and not node.args[0].scope:
        at = 1
    else:
        return [node]
    parts = addends(node.args[at], whole_differences)
    return [make(node.op, (*node.args[:at], part, *node.args[at + 1 :]), node.data) for part in parts]
