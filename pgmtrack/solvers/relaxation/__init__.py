"""Upper bounds from relaxations, and the solvers that rest on them."""
