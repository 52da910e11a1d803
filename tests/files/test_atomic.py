import os
import stat

import pytest

from exactmix.errors import InputError
from exactmix.files import atomic


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), InputError)],
)
def test_a_write_that_stops_leaves_the_old_file_and_nothing_else(saved, failure, seen):
    path = saved("model.json", "old")
    with pytest.raises(seen), atomic.writer(path) as stream:
        stream.write(b"half of the new")
        raise failure
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="links and modes are POSIX's")
def test_a_link_and_the_mode_survive(saved, tmp_path):
    path = saved("model.json", "old")
    path.chmod(0o600)
    link = tmp_path / "link.json"
    link.symlink_to(path)
    atomic.write_text(link, "new τ")
    assert link.is_symlink()
    assert path.read_text(encoding="utf-8") == "new τ"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["missing/model.json", "."])
def test_a_place_that_cannot_be_written_is_named(tmp_path, name):
    with pytest.raises(InputError, match="cannot write"):
        atomic.write_text(tmp_path / name, "text")
