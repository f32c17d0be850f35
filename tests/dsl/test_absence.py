import pytest

import pgmtrack as pg

U, V = (pg.Variable(name, pg.States(a=[[1.0, 2.0]], b=[[10.0, 20.0]]), optional=True) for name in "uv")
W = pg.Variable("w", 2)


@pytest.mark.parametrize(
    ("term", "present", "absent"),
    [
        (V.a - 4 + V.b, 7, 0),
        (V.a + V.b - 4, 7, 0),
        (4 - (V.a + V.b), -7, 0),
        (2 * (V.a + V.b + 1) - 4, 20, 0),
        (V.a * W + V.b - 4, 7, 0),
        (V.a + U.b - 4, 7, 6),
        (V.a + W - 4, -2, -3),
    ],
)
def test_a_number_is_absent_with_all_that_it_is_added_to(term, present, absent):
    graph = pg.bind(pg.Model(term, 0 * U.a, 0 * W))
    assert [pg.score(graph, {"u": 0, "v": state, "w": 1}) for state in (0, 2)] == [present, absent]
