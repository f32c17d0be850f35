import os
import stat
import subprocess
import sys

import pytest

from pgmtrack.jit.cache import cache_folder


def test_the_named_folder_is_made_and_used(tmp_path, monkeypatch):
    monkeypatch.setenv("PGMTRACK_CACHE", str(tmp_path / "new" / "cache"))
    assert cache_folder() == tmp_path / "new" / "cache"
    assert cache_folder().is_dir()


def test_without_a_writable_folder_a_private_one_is_used_and_the_user_is_told(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PGMTRACK_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.warns(UserWarning, match="Set PGMTRACK_CACHE"):
        folder = cache_folder()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert cache_folder() == folder


def test_the_private_folder_goes_with_its_process(tmp_path):
    (tmp_path / "file").touch()
    script = "from pgmtrack.jit.cache import cache_folder; (cache_folder() / 'kernel').touch()"
    environment = os.environ | {"PGMTRACK_CACHE": str(tmp_path / "file" / "cache"), "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, capture_output=True)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
