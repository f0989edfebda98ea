"""Flags, logs, files, nested structures and text."""

import os
import pickle
import sys
import tempfile
from collections import OrderedDict, namedtuple
from pathlib import Path
from unittest import mock

import absl.flags
import numpy as np
import pytest

from compat_tests.tensorflow_v1.twins import on_both, raised

Pair = namedtuple("Pair", "left right")


@pytest.fixture
def command_line(monkeypatch):
    """Both namespaces share Abseil's flags, so each starts by removing those of the other."""
    others = set(absl.flags.FLAGS)

    def start(*arguments):
        for name in set(absl.flags.FLAGS) - others:
            delattr(absl.flags.FLAGS, name)
        absl.flags.FLAGS.unparse_flags()
        monkeypatch.setattr(sys, "argv", ["program", *arguments])

    yield start
    start()
    absl.flags.FLAGS.mark_as_parsed()


@on_both
def test_flags_are_parsed_when_first_read(tf, command_line):
    command_line("--rate=0.5", "--nofast", "--sizes=1,2", "--n=4", "--tag=a", "--tag=b")
    flags, FLAGS = tf.app.flags, tf.flags.FLAGS
    flags.DEFINE_float("rate", 0.1, "")
    flags.DEFINE_integer(flag_name="steps", default_value=3, docstring="How many.")
    flags.DEFINE_alias("n", "steps")
    flags.DEFINE_string("folder", None, "")
    flags.DEFINE_boolean("fast", True, "")
    flags.DEFINE_bool("loud", False, "")
    flags.DEFINE_enum("cell", "gru", ["gru", "lstm"], "")
    flags.DEFINE_list("sizes", [], "")
    flags.DEFINE_spaceseplist("words", "a b", "")
    flags.DEFINE_multi_string("tag", [], "")
    flags.DEFINE_multi_integer("depths", [1], "")
    flags.DEFINE_multi_float("rates", [0.5], "")
    flags.DEFINE_multi_enum("cells", ["gru"], ["gru"], "")
    found = [FLAGS.is_parsed(), FLAGS.rate, FLAGS.is_parsed(), FLAGS["steps"].help, "n" in FLAGS]
    FLAGS.folder = "logs"
    del FLAGS.loud
    names = "steps folder fast cell sizes words tag depths rates cells".split()  # noqa: SIM905
    found += [FLAGS.flag_values_dict()[name] for name in names]
    found += [len(FLAGS) == len(dir(FLAGS)), "--rate" in str(FLAGS), FLAGS.__flags["n"].value]
    return found, raised(tf, lambda: FLAGS.loud), isinstance(flags.FlagValues(), flags.FlagValues)


@on_both
def test_bad_flags(tf, command_line):
    flags, found = tf.flags, []
    for error, arguments, prepare in [
        (flags.UnrecognizedFlagError, ["--other"], lambda: None),
        (flags.IllegalFlagValueError, ["--steps=many"], lambda: None),
        (flags.DuplicateFlagError, [], lambda: flags.DEFINE_float("steps", 1.0, "")),
        (flags.Error, [], lambda: flags.mark_flag_as_required("steps")),
        (flags.Error, [], lambda: flags.mark_flags_as_required(["steps"])),
        (flags.Error, ["--steps=0"], lambda: flags.register_validator("steps", bool)),
    ]:
        command_line(*arguments)
        flags.DEFINE_integer("steps", None, "")
        with pytest.raises(error) as caught:
            _ = prepare(), flags.FLAGS.steps
        found.append(caught.type.__name__)
    return found, flags.ValidationError.__name__


@on_both
def test_app_run(tf, command_line, monkeypatch):
    for setup in ("absl.logging.use_absl_handler", "faulthandler.enable"):
        monkeypatch.setattr(setup, mock.Mock())  # These would outlast the test.
    command_line("--steps", "5", "--unknown", "file")
    tf.app.flags.DEFINE_integer("steps", 3, "")
    main = mock.Mock(side_effect=lambda argv: tf.flags.FLAGS.steps)
    monkeypatch.setattr(sys.modules["__main__"], "main", main, raising=False)
    codes = []
    for arguments in [(), (main, ["other", "--steps=7"])]:
        with pytest.raises(SystemExit) as caught:
            tf.app.run(*arguments)
        codes.append(caught.value.code)
    return codes, [call.args for call in main.call_args_list]


@on_both
def test_logging(tf, caplog):
    log, before = tf.logging, tf.get_logger().level
    caplog.clear()
    log.set_verbosity(log.INFO)
    for write in (log.debug, log.info, log.warn, log.warning, log.error, log.fatal):
        write("step %d", 1)
    log.log(log.WARN, "%s", "a")
    log.vlog(log.DEBUG, "b")
    for step in range(6):  # A multiple of 3, since TensorFlow has one count for both loops.
        log.log_first_n(log.FATAL, "first %d", 2, step)
    for step in range(5):
        log.log_every_n(log.ERROR, "every %d", 3, step)
        log.log_if(log.INFO, "if %d", step == 4, step)
    verbosity = log.get_verbosity()
    log.set_verbosity(before)
    return verbosity, caplog.record_tuples


@pytest.fixture
def new_folder(tmp_path, monkeypatch):
    def enter():
        monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
        os.makedirs("a/b")
        Path("a/f.txt").write_bytes(b"one\r\ntwo\n")

    return enter


def tree(walk):
    return [(top, sorted(folders), sorted(files)) for top, folders, files in walk]


@on_both
def test_reading_and_writing(tf, new_folder):
    new_folder()
    with tf.gfile.Open("a/f.txt", "a") as file:
        file.write("é")
        file.write(b"!")
        file.flush()
    with tf.gfile.GFile(Path("a/f.txt")) as file:
        found = [file.readline(), file.tell(), list(file), file.size(), file.mode, file.seekable()]
        file.seek(1)
        found += [file.read(2), file.readlines(), file.read()]
    with tf.io.gfile.GFile("data", "wb") as file:
        pickle.dump([1], file)
        np.save(file, np.arange(3))
    with tf.gfile.FastGFile("data", "rb") as file:
        return found, pickle.load(file), np.load(file), file.name


@on_both
def test_gfile(tf, new_folder):
    new_folder()
    files = tf.gfile
    for folder in ("a/c/d", "a", ""):
        files.MakeDirs(folder)
    for folder in ("e", "a"):
        files.MkDir(folder)
    files.Copy("a/f.txt", "a/.g.txt")
    files.Copy("a/f.txt", "e/h")
    files.Rename("e/h", "a/.g.txt", overwrite=True)
    status = files.Stat("a/.g.txt")
    found = [status.length, status.is_directory, status.mtime_nsec > 10**18]
    found += [sorted(files.Glob("a/*.txt")), files.Glob(["x/*", "./a/?/d"])]
    found += [sorted(files.ListDirectory("a")), sorted(tree(files.Walk("a")))]
    found += [tree(files.Walk("a/c", False)), tree(files.Walk("x"))]
    files.Remove("a/f.txt")
    files.DeleteRecursively("a/c")
    return found, [(files.Exists(p), files.IsDirectory(p)) for p in ("a", "a/c", b"a/.g.txt")]


@on_both
def test_io_gfile(tf, new_folder):
    new_folder()
    files = tf.io.gfile
    files.makedirs(files.join("x", "y"))
    files.mkdir("x/z")
    files.copy("a/f.txt", "x/y/f", overwrite=True)
    files.rename("a/f.txt", "x/g")
    found = [files.stat("x").is_directory, files.glob("x/*/*"), sorted(files.listdir("x"))]
    found += [tree(files.walk("x/y")), tree(files.walk("q"))]
    files.remove("x/g")
    files.rmtree("a")
    return found, files.exists("a"), files.isdir("x")


@on_both
def test_file_errors(tf, new_folder):
    new_folder()
    files = tf.gfile
    missing = [files.Remove, files.DeleteRecursively, files.ListDirectory, files.Stat, files.MkDir]
    calls = [
        *((call, "x/y") for call in missing),
        *((call, "x", "y") for call in (files.Copy, files.Rename)),
        *((call, "a/f.txt", "a/b") for call in (files.Copy, files.Rename)),
        *((call, "a/f.txt") for call in (files.MakeDirs, files.ListDirectory)),
        *((lambda name: files.GFile(name).read(), name) for name in ("x", "a")),
        (files.Remove, "a"),
        (files.GFile, "a/f.txt", "x"),
        (lambda: files.GFile("a/f.txt").write("a"),),
        (lambda: files.GFile("new", "w").read(),),
    ]
    return [raised(tf, *call) for call in calls], Path("a/f.txt").read_bytes()


@on_both
def test_nest(tf):
    nest = tf.nest
    value = {"b": [1, (2, None)], "a": Pair("xy", OrderedDict(z=np.ones(2), y=[]))}
    alike = [([1], (1,)), ([1], [1, 2]), ({"a": 1}, {"b": 1}), (1, [1]), (Pair(1, 2), (1, 2))]
    return (
        nest.flatten(value),
        nest.flatten(3),
        nest.pack_sequence_as(value, list("abcde")),
        nest.map_structure(lambda a, b: a is b, value, value),
        nest.map_structure(max, [1, 4], (3, 2), check_types=False),
        [nest.is_nested(item) for item in (value, [], "ab", np.ones(2), tf.constant([1]))],
        [raised(tf, nest.assert_same_structure, *pair) for pair in alike],
        raised(tf, nest.pack_sequence_as, value, [1]),
        raised(tf, nest.map_structure, max, [1], [1, 2]),
    )


@on_both
def test_compat(tf):
    compat = tf.compat
    converters = compat.as_bytes, compat.as_str, compat.as_text, compat.as_str_any
    return (
        [convert(text) for convert in converters for text in ("é", "é".encode())],
        [raised(tf, convert, 1) for convert in converters[:3]],
        [compat.as_bytes("é", "latin-1"), compat.as_str_any(1), compat.path_to_str(Path("a"))],
        compat.dimension_value(tf.TensorShape([2])[0]),
        compat.v1.placeholder is tf.placeholder,
    )


@on_both
def test_gpus(tf):
    has_gpu = tf.test.is_gpu_available()
    return has_gpu == bool(tf.test.gpu_device_name()), tf.test.is_gpu_available(True, (99, 0))


@on_both
def test_programs_that_ask_for_the_version_take_their_newest_way(tf):
    major, minor, _ = tf.__version__.split(".", 2)
    return (int(major), int(minor)) >= (1, 15), tf.__version__ == tf.VERSION
