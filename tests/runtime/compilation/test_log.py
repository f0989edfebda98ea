"""A session says what it compiled, and warns once when that takes over a loop."""

import warnings

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._runtime.compilation import log


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(log, "LOOP_RUNS", 3)
    monkeypatch.setattr(log, "LOOP_SECONDS", 0)
    monkeypatch.setattr(log, "LOOP_SHARE", 0)


def causes(sess):
    return [compilation.cause for compilation in sess.compilation_report().compilations]


def test_the_report_counts_programs_and_says_what_changed(sess, compilations):
    x = ts.placeholder("float32", name="x")
    y = ts.sin(x, name="y")
    for size in (2, 2, 3, 2):
        sess.run(y, {x: np.ones(size)})
    report = sess.compilation_report()
    assert report.programs == len(compilations) == 2
    assert report.seconds == sum(item.seconds for item in report.compilations) > 0
    assert [item.fetches for item in report.compilations] == [("y",)] * 2
    assert causes(sess) == [
        f"first run of these fetches, made at {y.source}",
        "placeholder 'x' went from shape [2] to [3]",
    ]
    assert str(report).splitlines()[2].endswith("s  y: placeholder 'x' went from shape [2] to [3]")
    assert ts.session().compilation_report().programs == 0


def test_the_report_names_constants_and_sizes(sess):
    x, size = ts.placeholder("float32"), ts.placeholder("int32")
    filled = ts.fill([size], x, name="filled")
    for number in (2, 3):
        sess.run(x * float(number), {x: 1})
        sess.run(filled, {x: 1, size: number})
    assert causes(sess)[2].startswith("constants changed in fetches, made at " + __file__)
    assert causes(sess)[3].startswith(f"stack 'stack', made at {filled.source}, took another size")


def test_run_steps_is_reported(sess, compilations):
    x = ts.placeholder("float32")
    sess.run_steps(ts.sin(x), step_feeds={x: np.ones(5)})
    assert sess.compilation_report().programs == len(compilations) > 0


@pytest.mark.usefixtures("impatient")
def test_one_warning_names_the_placeholder_and_loses_no_step(sess):
    x, total = ts.placeholder("float32", name="batch"), ts.variable(0.0)
    step = total.assign_add(ts.reduce_max(x))
    sess.run(total.initializer)
    for size in range(1, 5):
        sess.run(step, {x: np.ones(size)})
    with pytest.raises(UserWarning, match=f"placeholder 'batch', made at {x.source}, keeps"):
        sess.run(step, {x: np.ones(5)})
    assert [sess.run(step, {x: np.ones(size)}) for size in (5, 6, 7)] == [5, 6, 7]


@pytest.mark.usefixtures("impatient")
def test_a_warning_names_the_line_that_makes_ops_in_a_loop(sess):
    x = y = ts.placeholder("float32")
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(5):
            sess.run(y := ts.sin(y), {x: 1})
    (warning,) = caught
    assert f"{y.source} keeps making new ops" in str(warning.message)
    assert warning.filename == __file__


@pytest.mark.usefixtures("impatient")
def test_fetching_ops_that_were_made_beforehand_is_no_reason_to_warn(sess):
    x = y = ts.placeholder("float32")
    with warnings.catch_warnings(record=True, action="always") as caught:
        for fetch in [y := ts.sin(y) for _ in range(5)]:
            sess.run(fetch, {x: 1})
    assert not caught


def test_compiling_that_is_a_small_share_of_a_loop_is_no_reason_to_warn(monkeypatch):
    monkeypatch.setattr(log.time, "monotonic", lambda: 100.0)
    rare, frequent = log._Streak(), log._Streak()
    rare.runs.extend((5.0 * n, 0.2) for n in range(20))
    frequent.runs.extend((95 + 0.25 * n, 0.2) for n in range(20))
    assert (rare.dominates(), frequent.dominates()) == (False, True)
