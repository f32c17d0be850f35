import numpy as np

import pgmtrack as pg


def test_the_mirrored_component_scores_a_mirrored_picture_alike():
    detector = pg.load_detector("star", zoom=1)
    picture = np.random.default_rng(0).uniform(0, 255, (160, 96, 3))
    graphs = [pg.bind(detector.model, detector.weights, video=p).graphs for p in (picture, picture[:, ::-1])]
    # Only on the finest level are the parts' cells of the two pictures exact mirror images.
    part = [[factor for factor in own[side] if factor.scope == (1,)] for side, own in enumerate(graphs)]
    rows, columns = 160 // 4 + 6 - 5, 96 // 4 + 6 - 5
    plain, mirrored = (factors[0].table()[: rows * columns].reshape(rows, columns) for factors in part)
    np.testing.assert_allclose(plain, mirrored[:, ::-1], atol=1e-4)
    springs = [[f.coefficients[0, 0] for f in own[side] if f.kind == "spring"] for side, own in enumerate(graphs)]
    np.testing.assert_allclose(springs[0], np.multiply(springs[1], (1, -1, 1, 1, 1)))
