import pytest

from pgmtrack.graph import building, restriction
from pgmtrack.solvers.relaxation import reparametrising
from pgmtrack.solvers.search import conditioning, portfolio, small_variables


@pytest.fixture
def unpacked(monkeypatch):
    """Tables of more than a few cells go through the Factor protocol, as large ones do."""
    monkeypatch.setattr(building, "PACKED_CELLS", 4)
    monkeypatch.setattr(restriction, "PACKED_CELLS", 0)


@pytest.fixture
def no_shortcuts(monkeypatch):
    """Small graphs take the ways that large ones do: no exact elimination, and a dual that stops early."""
    monkeypatch.setattr(portfolio, "eliminates_at_once", lambda *_: False)
    monkeypatch.setattr(portfolio, "_SIMPLIFIED_STEPS", 0)
    monkeypatch.setattr(portfolio, "FIRST_EFFORT", 10)
    monkeypatch.setattr(reparametrising, "_MOST_DECODES", 1)
    monkeypatch.setattr(reparametrising, "_PAIRS_PER_DECODE", 1)


@pytest.fixture
def many_states(monkeypatch):
    """Small graphs count as having many states, so they are screened and cut."""
    monkeypatch.setattr(conditioning, "_MANY_STATES", 1)
    monkeypatch.setattr(conditioning, "_PACKED_CELLS", 30)
    monkeypatch.setattr(conditioning, "_SCREENED_CELLS", 20)
    monkeypatch.setattr(conditioning, "_FAVOURITE_CELLS", 20)


@pytest.fixture(params=["buckets", "cycles", "propagation", "annealing"])
def one_method(request, monkeypatch, no_shortcuts):
    """One method of the portfolio has nearly all the effort, from the first round on."""
    idle = portfolio.Shares(orders=0, buckets=0, cycles=0, propagation=0.5, annealing=0)
    for name in ("_NEARLY_NARROW", "_WIDE", "_HARD"):
        monkeypatch.setattr(portfolio, name, idle._replace(**{request.param: 3}))
    monkeypatch.setattr(portfolio, "_SHORTEST", portfolio.Shares(1, 1, 1, 1e5, 1))
    monkeypatch.setattr(portfolio, "_PASSES", 0)
    monkeypatch.setattr(small_variables, "_SMALL_CELLS", 4)
