import io

import numpy as np
import pytest

import tensorstream_jax as ts

tensorboard = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")


def read(folder):
    return tensorboard.EventAccumulator(str(folder), {"histograms": 0}).Reload()


def curve(log, tag):
    return [(event.step, event.value) for event in log.Scalars(tag)]


def test_tensorboard_reads_the_curves_and_histograms_of_a_training_run(sess, tmp_path):
    w = ts.variable([4.0, -2.0, 0.0])
    loss = ts.reduce_sum(w * w)
    step = ts.train.get_or_create_global_step()
    train = ts.train.GradientDescentOptimizer(0.25).minimize(loss, global_step=step)
    ts.summary.scalar("loss", loss)
    ts.summary.histogram("w", w)
    merged = ts.summary.merge_all()
    sess.run(ts.global_variables_initializer())
    with ts.summary.FileWriter(tmp_path / "new" / "log") as writer:
        for _ in range(3):
            writer.add_summary(*sess.run(merged, train))
        log = read(writer.get_logdir())  # Before any flush.
    assert curve(log, "loss") == [(1, 20), (2, 5), (3, 1.25)]
    first = log.Histograms("w")[0].histogram_value
    assert (first.min, first.max, first.num, first.sum, first.sum_squares) == (-2, 4, 3, 2, 20)
    assert first.bucket == [0, 1, 0, 1, 0, 1, 0]
    for value, low, high in zip([-2, 0, 4], first.bucket_limit[::2], first.bucket_limit[1::2]):
        assert low <= value < high <= low + abs(low) / 9 + 1e-12


def test_tags_follow_scopes_and_never_repeat(sess, tmp_path):
    ts.summary.scalar("loss", ts.constant(1, name="loss"))
    ts.summary.scalar("loss", np.float16(2))
    with ts.name_scope("test"):
        ts.summary.scalar("précision %", [3.0])
    ts.summary.scalar("rate", 4.0, family="opt")
    ts.summary.scalar("apart", 5.0, collections=["mine"])
    with ts.summary.FileWriter(tmp_path) as writer:
        writer.add_summary(sess.run(ts.summary.merge_all()))
    log = read(tmp_path)
    values = {tag: log.Scalars(tag)[0].value for tag in log.Tags()["scalars"]}
    assert values == {"loss": 1, "loss_1": 2, "test/précision__": 3, "opt/opt/rate": 4}
    assert ts.summary.merge_all("mine").options["tags"] == ["apart"]
    assert ts.summary.merge_all(scope="test").options["tags"] == ["test/précision__"]
    assert ts.summary.merge_all("nothing") is None


def test_merging_does_not_compile_a_stage_per_summary(sess, compilations):
    x = ts.placeholder("float32", [])
    for power in range(10):
        ts.summary.scalar("power", x**power)
    sess.run(ts.summary.merge_all(), feed_dict={x: 2.0})
    assert len(compilations) == 1


def test_any_tensor_that_gives_a_summary_can_be_merged(sess, tmp_path):
    inner = ts.identity(ts.summary.scalar("a", 1.0))
    with ts.summary.FileWriter(tmp_path) as writer:
        writer.add_summary(sess.run(ts.summary.merge([inner, ts.summary.scalar("b", 2.0)])), 7)
    assert [curve(read(tmp_path), tag) for tag in "ab"] == [[(7, 1)], [(7, 2)]]


def test_eager_summaries_are_written_as_they_are(tmp_path):
    with ts.eager.Context().as_default(), ts.summary.FileWriter(tmp_path) as writer:
        for step in range(2):
            writer.add_summary(ts.summary.scalar("a", ts.constant(step) + 1), step)
    assert curve(read(tmp_path), "a") == [(0, 1), (1, 2)]


def test_summaries_survive_a_graph_file(sess):
    ts.summary.scalar("a", 1.0), ts.summary.histogram(":b", [1.0, 2.0])
    text, expected = ts.Yaml().get_string(ts.get_default_graph()), sess.run(ts.summary.merge_all())
    with ts.Graph().as_default():
        ts.YamlLoader().load_from_string(text)
        assert sess.run(ts.summary.merge_all()) == expected


def test_tensorboard_reads_a_training_graph(tmp_path):
    x = ts.placeholder("float32", [None, 2], name="x:in")
    loss = ts.reduce_sum(ts.matmul(x, ts.variable([[1.0], [2.0]]), name="y"))
    ts.train.AdamOptimizer().minimize(loss)
    ts.summary.FileWriter(tmp_path, x.graph).close()
    nodes = {node.name: node for node in read(tmp_path).Graph().node}
    assert len(nodes) == len(x.graph.nodes)
    assert (nodes["y"].op, nodes["y"].input) == ("MatMul", ["x_in", "variable_v2"])
    assert [dim.size for dim in nodes["y"].attr["_output_shapes"].list.shape[0].dim] == [-1, 1]
    assert {name.lstrip("^") for node in nodes.values() for name in node.input} <= set(nodes)


def test_writers_of_one_folder_do_not_overwrite_each_other(sess, tmp_path):
    value = sess.run(ts.summary.scalar("a", 1.0))
    for step in range(3):
        with ts.summary.FileWriter(tmp_path) as writer:
            writer.add_summary(value, step)
    with pytest.raises(ts.FailedPreconditionError, match="closed"):
        writer.add_summary(value)
    writer.reopen()
    writer.add_summary(value, 3)
    assert [step for step, _ in curve(read(tmp_path), "a")] == [0, 1, 2, 3]


def test_misuse_is_explained(sess, tmp_path):
    with pytest.raises(ts.ValueError, match=r"one number, not \[2\]"):
        ts.summary.scalar("a", [1.0, 2.0])
    with pytest.raises(ts.TypeError, match="name first"):
        ts.summary.scalar(ts.constant(1.0), "a")
    with pytest.raises(ts.InvalidArgumentError, match="'h' is given NaN"):
        sess.run(ts.summary.histogram("h", [np.nan]))
    writer, summary = ts.summary.FileWriter(tmp_path), ts.summary.scalar("a", 1.0)
    with pytest.raises(ts.TypeError, match="what a run gives"):
        writer.add_summary(summary)
    with pytest.raises(ts.InvalidArgumentError, match="not a serialized Summary"):
        writer.add_summary(b"\xff")
    for step in (1.5, ts.constant(1)):
        with pytest.raises(ts.ValueError, match="global_step must be a whole number"):
            writer.add_summary(sess.run(summary), step)
    (tmp_path / "file").touch()
    with pytest.raises(ts.OSError, match="cannot write to"):
        ts.summary.FileWriter(tmp_path / "file")


def test_tensorboard_reads_images(sess, tmp_path):
    pillow = pytest.importorskip("PIL.Image")
    floats = ts.placeholder("float32", [None, 1, 3, 1])
    ts.summary.image("maps", floats, max_outputs=2)
    ts.summary.image("photo", np.uint8([[[[1, 2, 3]]]] * 2), max_outputs=1)
    rows = np.reshape([[0, 1, 2], [-2, 0, np.nan], [1, 1, 1]], (3, 1, 3, 1))
    with ts.summary.FileWriter(tmp_path) as writer:
        writer.add_summary(sess.run(ts.summary.merge_all(), {floats: rows}))
    log = read(tmp_path)
    files = {tag: log.Images(tag)[0].encoded_image_string for tag in log.Tags()["images"]}
    assert {tag: np.array(pillow.open(io.BytesIO(f))).tolist() for tag, f in files.items()} == {
        "maps/image/0": [[0, 127, 255]],
        "maps/image/1": [[1, 128, 255]],
        "photo/image": [[[1, 2, 3]]],
    }


@pytest.mark.parametrize(
    ("shape", "dtype", "count", "cause"),
    [
        ([2, 2, 3], "float32", 1, "must have rank 4"),
        ([1, 2, 2, 2], "float32", 1, "1, 3 or 4 channels"),
        ([1, 0, 2, 3], "uint8", 1, "has pixels"),
        ([1, 2, 2, 3], "int32", 1, "uint8 or floats"),
        ([1, 2, 2, 3], "uint8", 0, "at least 1"),
    ],
)
def test_what_is_no_batch_of_images(shape, dtype, count, cause):
    pytest.importorskip("PIL")
    with pytest.raises(ts.ValueError, match=cause):
        ts.summary.image("x", ts.zeros(shape, dtype), count)
