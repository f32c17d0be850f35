"""What a term is worth where an optional variable is absent.

An absent variable's columns have no value, and neither has what is computed from them, unless `where`, `&` or `|` can
do without. A part of a sum that has no value adds nothing.
"""

from functools import reduce

from pgmtrack.dsl.node import PATH_OPS, Literal, Node, later, make, shown_as

PRESENT = "present"
_ZERO = make("constant", (), Literal.of(0))
_TRUE = make("constant", (), Literal.of(True))


def guarded(term: Node) -> Node:
    """The term, with 0 for each part that reads an absent variable."""
    if not term.optional:
        return term
    if _has_parts(term):
        added = term.op in ("add", "subtract") and not all(arg.scope for arg in term.args)
        shared = _shared_condition(term) if added else _TRUE  # a number is absent with all that it is added to
        return make(term.op, (guarded(arg) if arg.scope else _only_if(shared, arg) for arg in term.args), term.data)
    return _only_if(known(term), term)


def _only_if(condition: Node, term: Node) -> Node:
    if condition is _TRUE:
        return term
    node = make("where", [condition, term, _ZERO])
    shown_as[node] = shown_as.get(term, term)
    return node


def _shared_condition(term: Node) -> Node:
    """The condition under which its parts have a value, if that is the same for all of them; otherwise true."""
    conditions, stack = set[Node](), [term]
    while stack and len(conditions) < 2:
        if _has_parts(node := stack.pop()):
            stack += [arg for arg in node.args if arg.scope]
        else:
            conditions.add(known(node))
    return conditions.pop() if len(conditions) == 1 else _TRUE


def _has_parts(node: Node) -> bool:
    """Whether it is a sum of two things that have variables, or that plus or times a number."""
    if node.op not in ("add", "subtract", "negative", "multiply", "divide"):
        return False
    parts = [arg for arg in node.args if arg.scope]
    if len(parts) == 2:
        return node.op in ("add", "subtract")
    return _has_parts(parts[0]) and not (node.op == "divide" and parts[0] is node.args[1])


def known(node: Node) -> Node:
    """The condition under which an expression has a value."""
    if not node.optional or (node.op, node.data) == ("column", PRESENT):
        return _TRUE
    if node.op in ("variable", "field", "view"):
        return make("column", [node], PRESENT)
    own = [known(arg) for arg in node.args]
    if all(condition is _TRUE for condition in own):
        return _TRUE
    if node.op == "next":
        return later(own[0])
    if node.op in PATH_OPS:
        return make("equal", [make("path_sum", [make("logical_not", own)], node.data), _ZERO])
    if node.op == "where":
        then = _TRUE if _conjuncts(own[1]) <= _conjuncts(node.args[0]) else own[1]
        return both(own[0], then if then is own[2] else _all(make("where", [node.args[0], then, own[2]])))
    if node.op in ("logical_and", "logical_or"):  # one side may settle it
        settles = [_all(arg if node.op == "logical_or" else make("logical_not", [arg])) for arg in node.args]
        alone = make("logical_or", [both(own[0], settles[0]), both(own[1], settles[1])])
        return make("logical_or", [both(*own), alone])
    return reduce(both, dict.fromkeys(own))


def both(left: Node, right: Node) -> Node:
    return right if left is _TRUE or left is right else left if right is _TRUE else make("logical_and", [left, right])


def _conjuncts(condition: Node) -> set[Node]:
    return set().union(*map(_conjuncts, condition.args)) if condition.op == "logical_and" else {condition}


def _all(condition: Node) -> Node:
    """One truth value, from a condition that may be an array of them."""
    return make("equal", [make("require", [condition]), _ZERO])
