import json

import numpy as np
import pytest
from scipy.io import savemat

import pgmtrack as pg


def test_the_published_weights_give_the_poses_of_the_authors_release(data):
    detector = pg.load_detector("parts", data / "weights/PARSE_model.mat")
    for expected in json.loads((data / "weights/parse_reference.json").read_text())["detections"]:
        video = [pg.read_image(data / "parse/images" / expected["image"])]
        solution = pg.solve(pg.bind(detector.model, detector.weights, video=video))
        parts = [solution[name] for name in detector.model.variables]
        assert parts[0].level == expected["level"]
        np.testing.assert_allclose([part.xy for part in parts], expected["centres"], atol=0.01)


@pytest.mark.parametrize("contents", [{"other": 1}, {"model": {"pa": [0, 1], "sbin": 4}}, None])
def test_another_matlab_file_is_refused(tmp_path, contents):
    path = tmp_path / "model.mat"
    path.write_text("not MATLAB's") if contents is None else savemat(path, contents)
    with pytest.raises(pg.InputError, match=r"PARSE_model\.mat"):
        pg.read_weights(path)
