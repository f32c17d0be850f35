import pytest

from pgmtrack.graph import building, restriction
from pgmtrack.solvers.relaxation import reparametrising
from pgmtrack.solvers.search import branch_and_bound as search
from pgmtrack.solvers.search import conditioning


@pytest.fixture
def unpacked(monkeypatch):
    """Tables of more than a few cells go through the Factor protocol, as large ones do."""
    monkeypatch.setattr(building, "PACKED_CELLS", 4)
    monkeypatch.setattr(restriction, "PACKED_CELLS", 0)


@pytest.fixture
def no_shortcuts(monkeypatch):
    """Small graphs take the ways that large ones do: no exact elimination, and a dual that stops early."""
    monkeypatch.setattr(search, "eliminates_at_once", lambda *_: False)
    monkeypatch.setattr(search, "FIRST_EFFORT", 10)
    monkeypatch.setattr(reparametrising, "_MOST_DECODES", 1)
    monkeypatch.setattr(reparametrising, "_PAIRS_PER_DECODE", 1)


@pytest.fixture
def many_states(monkeypatch):
    """Small graphs count as having many states, so they are screened and cut."""
    monkeypatch.setattr(conditioning, "_MANY_STATES", 1)
    monkeypatch.setattr(conditioning, "_PACKED_CELLS", 30)
    monkeypatch.setattr(conditioning, "_SCREENED_CELLS", 20)
    monkeypatch.setattr(conditioning, "_FAVOURITE_CELLS", 20)
