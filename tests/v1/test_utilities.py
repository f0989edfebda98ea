"""Flags, logs and files, where there is no TensorFlow to compare with."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tensorstream_jax.compat.v1 as tf

PROGRAM = """
import sys
import tensorstream_jax.compat.v1 as tf

print("absl" in sys.modules)
tf.logging.info("unseen")
tf.logging.warn("step %d", 1)
tf.flags.DEFINE_integer("steps", 3, "How many.")

def main(argv):
    print(argv[1:], tf.flags.FLAGS.find_module_defining_flag("steps") == argv[0])
    return tf.app.flags.FLAGS.steps

tf.compat.v1.app.run()
"""


def test_a_program_with_flags_imports_abseil_only_for_them(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, tmp_path / "program.py", "--steps=5", "--other"]
    environment = {**os.environ, "PYTHONPATH": str(Path(tf.__file__).parents[3])}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout) == (5, "False\n['--other'] True\n")
    assert done.stderr == "WARNING:tensorflow:step 1\n"


def test_a_record_names_the_line_that_logged_it(caplog):
    tf.logging.error("a")
    tf.logging.log_first_n(tf.logging.ERROR, "b", 1)
    assert [record.pathname for record in caplog.records] == [__file__] * 2


def test_a_url_is_not_taken_for_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tf.errors.UnimplementedError, match="only local files"):
        tf.gfile.MakeDirs("scheme://logs")
    tf.gfile.MakeDirs(f"file://{tmp_path}/logs")
    assert os.listdir() == ["logs"]


def test_deleting_a_link_spares_its_folder(tmp_path):
    (tmp_path / "data/kept").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "data")
    tf.gfile.DeleteRecursively(tmp_path / "link")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["data", "kept"]


def test_a_copy_onto_itself_loses_nothing(tmp_path):
    (path := tmp_path / "file").write_text("kept")
    with pytest.raises(tf.errors.OpError, match="same file"):
        tf.gfile.Copy(path, path, overwrite=True)
    assert path.read_text() == "kept"


def test_a_walk_reports_a_missing_folder(tmp_path):
    missed = []
    assert list(tf.io.gfile.walk(tmp_path / "none", onerror=missed.append)) == []
    assert list(map(type, missed)) == [tf.errors.NotFoundError]
