"""Datasets: what they cost, and what they do where TensorFlow is no guide."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorstream_jax as ts
import tensorstream_jax.compat.v1 as tf
from tensorstream_jax._runtime.execution.prepared_run import PreparedRun
from tensorstream_jax._v1.data import cursors
from tensorstream_jax._v1.data.elements import Elements

Dataset = tf.data.Dataset


def next_of(dataset):
    return dataset.make_one_shot_iterator().get_next()


@pytest.fixture
def engine_runs(monkeypatch):
    runs, run = [], PreparedRun.run
    monkeypatch.setattr(PreparedRun, "run", lambda *args: runs.append(1) or run(*args))
    return runs


@pytest.mark.cpu_only("an accelerator compiles the initializer too")
def test_a_training_step_is_one_run_of_one_program(engine_runs):
    x = next_of(Dataset.from_tensor_slices([[1.0, 1.0]] * 8).shuffle(4).repeat().batch(3))
    total = tf.Variable(0.0)
    step = total.assign_add(tf.reduce_sum(x))
    with tf.Session() as sess:
        sess.run(total.initializer)
        assert [sess.run(step) for _ in range(5)] == [6, 12, 18, 24, 30]
        assert len(engine_runs) == 6
        assert sess.compilation_report().programs == 1


def test_a_map_is_one_run_for_each_batch(engine_runs):
    x = next_of(Dataset.range(250).map(lambda x: x + 1).batch(100))
    with tf.Session() as sess:
        assert np.concatenate([sess.run(x) for _ in range(3)]).tolist() == list(range(1, 251))
    assert len(engine_runs) == 3


def test_a_shuffle_holds_no_copy_of_the_data():
    images = np.zeros((2000, 1000))
    x = next_of(Dataset.from_tensor_slices(images).shuffle(2000).batch(10))
    with tf.Session() as sess:
        tracemalloc.start()
        sess.run(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < images.nbytes / 10


@pytest.mark.parametrize("step", [1, 3, 50])
def test_a_shuffle_in_blocks_is_the_shuffle_of_single_elements(step):
    random, buffer, expected = np.random.default_rng(0), list(range(4)), []
    for number in range(4, 50):
        slot = random.integers(4)
        expected.append(buffer[slot])
        buffer[slot] = number
    source = cursors.through(Elements.rows_of([np.arange(50)]))
    groups = cursors.groups(cursors.shuffled(source, 4, np.random.default_rng(0)), step)
    found = np.concatenate([group.stacked()[0] for group in groups]).tolist()
    assert (found[:46], sorted(found[46:])) == (expected, sorted(buffer))


def test_a_dataset_shares_no_memory_with_its_user():
    given, fed, data = np.ones((1, 2)), np.ones((1, 2)), tf.placeholder(tf.float64)
    iterator = Dataset.from_tensor_slices((given, data)).repeat().make_initializable_iterator()
    pair = iterator.get_next()
    with tf.Session() as sess:
        sess.run(iterator.initializer, {data: fed})
        for array in (given, fed, *sess.run(pair)):
            array[:] = 0
        assert np.all(sess.run(pair))


def test_a_map_reads_and_writes_variables_as_it_runs():
    total = tf.Variable(np.int64(0))
    iterator = Dataset.range(1, 9).map(total.assign_add).batch(3).make_initializable_iterator()
    with tf.Session() as sess:
        sess.run([iterator.initializer, total.initializer])
        assert sess.run(iterator.get_next()).tolist() == [1, 3, 6]
        assert sess.run(total) == 6


def test_threads_share_the_elements_out():
    x = next_of(Dataset.from_generator(lambda: range(200), tf.int32).shuffle(9))
    with tf.Session() as sess, ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(sess.run, [x] * 200)) == list(range(200))


def test_a_saver_leaves_the_data_and_the_iterator_out(tmp_path):
    dataset = Dataset.from_tensor_slices(np.ones((9999, 9), np.float32)).map(lambda x: x * 2)
    iterator = dataset.batch(2).make_initializable_iterator()
    x, w = iterator.get_next(), tf.Variable(3.0)
    tf.multiply(tf.reduce_sum(x), w, "out")
    with tf.Session() as sess:
        sess.run([iterator.initializer, w.initializer])
        prefix = tf.train.Saver().save(sess, str(tmp_path / "model"))
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 20_000
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(f"{prefix}.meta").restore(sess, prefix)
        assert sess.run("out:0", {"IteratorGetNext:0": np.ones((1, 9))}) == 27
        with pytest.raises(tf.errors.UnimplementedError, match="build the model again"):
            sess.run("out:0")


def test_the_engines_session_says_that_it_has_no_iterators():
    x = next_of(Dataset.range(3))
    with pytest.raises(ts.errors.FailedPreconditionError, match=r"only tf\.Session"):
        ts.session().run(x + 1)
    assert ts.session().run(x + 1, feed_dict={x: 4}) == 5


def test_get_next_within_a_loop_is_refused():
    iterator = Dataset.range(9).make_one_shot_iterator()
    total = ts.while_loop(lambda n: n < 5, lambda n: n + iterator.get_next(), [np.int64(0)])
    with pytest.raises(tf.errors.UnimplementedError, match="within a loop"):
        tf.Session().run(total)


def test_only_the_chosen_branch_advances():
    a, b = (Dataset.range(start, 99).make_one_shot_iterator() for start in (0, 50))
    x = ts.cond(tf.random_uniform([], seed=1) < 0.5, a.get_next, b.get_next)
    with tf.Session() as sess:
        found = sorted(sess.run(x) for _ in range(12))
    low = sum(value < 50 for value in found)
    assert 0 < low < 12
    assert found == [*range(low), *range(50, 62 - low)]


def test_eager_execution_loops_over_a_dataset():
    tf.enable_eager_execution()
    scale, w = tf.constant(2.0), tf.Variable(1.0)
    dataset = Dataset.from_tensor_slices({"x": tf.range(3.0)}).map(lambda e: e["x"] * scale + w)
    assert [batch.numpy().tolist() for batch in dataset.batch(2)] == [[1, 3], [5]]
    assert list(dataset.enumerate().as_numpy_iterator()) == [(0, 1), (1, 3), (2, 5)]
    iterator = dataset.take(1).make_one_shot_iterator()
    assert iterator.get_next().numpy() == 1
    with pytest.raises(tf.errors.OutOfRangeError):
        iterator.get_next()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda d: d.map(lambda x: None), "must return tensors"),
        (lambda d: d.map(Dataset.from_tensors), "must return tensors"),
        (lambda d: d.flat_map(lambda x: x), "expected a tf.data.Dataset"),
        (lambda d: d.cache("file"), "filename of cache is not supported"),
        (lambda d: d.make_initializable_iterator("shared"), "shared_name"),
        (lambda d: Dataset.from_tensor_slices(([1], [1, 2])), r"shapes are \[1\] and \[2\]"),
        (lambda d: tf.Session().run(next_of(d.batch(2).batch(2))), "use padded_batch"),
    ],
)
def test_errors_name_their_cause(build, message):
    with pytest.raises(ts.errors.TensorStreamError, match=message):
        build(Dataset.range(3))
