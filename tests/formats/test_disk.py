import os

import pytest

from tensorstream_jax._formats.disk import write_files

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


def test_a_link_is_written_through_and_the_mode_is_kept(tmp_path):
    target, link = tmp_path / ("n" * 255), tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write_files({link: [b"a", b"b"]})
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"ab", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_files({pipe: [b"text"]})
        assert reader.read() == b"text"
    assert pipe.is_fifo()
