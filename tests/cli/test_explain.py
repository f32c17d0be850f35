import json
from itertools import pairwise

import pytest

from pgmtrack.cli import main


def test_a_skeleton_that_is_not_a_persons_needs_no_video(tmp_path, capsys):
    (tmp_path / "worm.json").write_text(json.dumps({"edges": list(pairwise(f"ring{n}" for n in range(20)))}))
    with pytest.raises(SystemExit) as ended:
        main(["explain", "online", "--skeleton", str(tmp_path / "worm.json")])
    assert not ended.value.code
    assert "20 variables of up to" in capsys.readouterr().out
