"""Saving on Windows and macOS, whose ways are mocked here."""

import errno
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

import tensorstream_jax as ts
from tensorstream_jax._formats import disk


def pretend(monkeypatch, platform):
    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform=platform))


class TestWindows:
    @pytest.fixture
    def reader(self, monkeypatch):
        """Holds the file of its `name` open for some `seconds`, which pass only in sleep."""
        reader = SimpleNamespace(name=None, seconds=0)

        def sleep(seconds):
            reader.seconds -= seconds

        def refusing(change):
            def attempt(*paths, **options):
                if Path(paths[-1]).name == reader.name and reader.seconds > 0:
                    raise PermissionError(errno.EACCES, "Access is denied")
                change(*paths, **options)

            return attempt

        pretend(monkeypatch, "win32")
        monkeypatch.setattr(disk, "time", SimpleNamespace(sleep=sleep))
        monkeypatch.setattr(os, "replace", refusing(os.replace))
        monkeypatch.setattr(os, "unlink", refusing(os.unlink))
        return reader

    @pytest.fixture
    def save(self, sess, tmp_path):
        v = ts.variable(0, name="v")
        saver = ts.train.Saver(max_to_keep=1)

        def save(step):
            sess.run(v.assign(step))
            saver.save(sess, tmp_path, global_step=step)

        save(1)
        return save

    @pytest.mark.parametrize("name", ["model.meta", "model-1-.ckpt"])
    def test_a_save_waits_for_a_reader(self, save, reader, tmp_path, name):
        reader.name, reader.seconds = name, 9
        save(2)
        assert ts.train.load_variable(tmp_path, "v") == 2
        assert [path.name for path in tmp_path.glob("*.ckpt")] == ["model-2-.ckpt"]

    def test_a_reader_that_stays_fails_the_save_but_nothing_is_lost(self, save, reader, tmp_path):
        reader.name, reader.seconds = "model.meta", 11
        with pytest.raises(ts.OSError, match=r"model\.meta: Access is denied"):
            save(2)
        assert ts.train.load_variable(tmp_path, "v") == 1
        assert not list(tmp_path.glob(".*"))

    @pytest.mark.skipif(os.name != "posix", reason="needs to lock a folder")
    def test_elsewhere_a_refusal_is_final(self, save, reader, monkeypatch):
        pretend(monkeypatch, "linux")
        reader.name, reader.seconds = "model.meta", 0.001
        with pytest.raises(ts.OSError, match="Access is denied"):
            save(2)


@pytest.mark.skipif(os.name != "posix", reason="needs to open a folder")
@pytest.mark.parametrize(
    ("can_flush", "expected"),
    [(True, ["full", "replace", "full"]), (False, ["fsync", "replace", "fsync"])],
)
def test_macos_flushes_the_drive_where_it_can(monkeypatch, tmp_path, can_flush, expected):
    calls = []

    def fcntl(_, command):
        if not can_flush:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        calls.append(command)

    pretend(monkeypatch, "darwin")
    monkeypatch.setattr(disk, "fcntl", SimpleNamespace(fcntl=fcntl, F_FULLFSYNC="full"))
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    monkeypatch.setattr(os, "replace", lambda *_: calls.append("replace"))
    disk.write_files({tmp_path / "file": [b"text"]})
    assert calls == expected
