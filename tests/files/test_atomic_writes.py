import os
import stat

import pytest

from exactmix.errors import InputError
from exactmix.files import writing


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), InputError)],
)
def test_a_write_that_stops_leaves_the_old_file_and_nothing_else(saved, failure, seen):
    path = saved("model.json", "old")
    with pytest.raises(seen), writing.writer(path) as stream:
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
    writing.write_text(link, "new τ")
    assert link.is_symlink()
    assert path.read_text(encoding="utf-8") == "new τ"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["missing/model.json", "."])
def test_a_place_that_cannot_be_written_is_named(tmp_path, name):
    with pytest.raises(InputError, match="cannot write"):
        writing.write_text(tmp_path / name, "text")


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
@pytest.mark.parametrize("mode", ["ab", "wb"])
@pytest.mark.parametrize("name", ["/dev/fd/{}", "link", "folder/{}", "/proc/self/fd/{}"])
def test_an_open_descriptor_is_added_to(tmp_path, name, mode):
    if name.startswith("/proc") and not os.path.isdir("/proc/self/fd"):
        pytest.skip("needs /proc")
    with (tmp_path / "log").open(mode, buffering=0) as log:
        (tmp_path / "link").symlink_to(f"/dev/fd/{log.fileno()}")
        (tmp_path / "folder").symlink_to("/dev/fd")
        log.write(b"before ")
        with writing.writer(tmp_path / name.format(log.fileno())) as stream:
            stream.write(b"?ew ")
            stream.seek(0)
            stream.write(b"n")
        log.write(b"after")
    assert (tmp_path / "log").read_text() == "before new after"


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_descriptor_that_is_open_for_reading_is_left_alone(saved):
    with saved("input", "old").open() as source:
        with pytest.raises(InputError, match="cannot write"):
            writing.write_text(f"/dev/fd/{source.fileno()}", "new")
        assert source.read() == "old"


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        writing.write_text(tmp_path / "pipe", "text")
        assert reader.read() == b"text" and (tmp_path / "pipe").is_fifo()


def test_files_written_together_are_all_kept_if_one_fails(saved, tmp_path):
    path = saved("first", "old")
    with pytest.raises(InputError, match="cannot write"):
        writing.write_together({path: "new", tmp_path / "missing" / "second": "new"}, ".tmp")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
