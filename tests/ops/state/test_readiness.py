import pytest

import tensorstream_jax as ts


def test_the_report_follows_the_variables(sess):
    a, b = ts.variable(1.0, name="a"), ts.variable("text", name="b")
    report, of_b = ts.report_uninitialized_variables(), ts.report_uninitialized_variables([b])
    assert sess.run(report).tolist() == ["a", "b"]
    sess.run(b.initializer)
    assert [names.tolist() for names in sess.run(report, of_b)] == [["a"], []]
    assert a.read_value() is None
    assert sess.run(a.initializer, report)[1].tolist() == []
    assert sess.run(a, b) == [1, "text"]


def test_without_variables(sess):
    assert sess.run(ts.report_uninitialized_variables()).shape == (0,)


def test_eager_variables_have_values():
    late = ts.variable(1.0, name="late")
    with ts.eager.Context.default().as_default():
        report = ts.report_uninitialized_variables([ts.variable(2.0), late])
        assert report.numpy().tolist() == ["late"]


def test_a_loaded_report_asks_the_loaded_variables(sess):
    ts.variable(1.0, name="a")
    text = ts.Yaml().get_string(ts.report_uninitialized_variables(name="report").graph)
    ts.YamlLoader(ts.Graph.create_default()).load_from_string(text)
    assert sess.run("report").tolist() == ["a"]
    sess.run(ts.global_variables_initializer())
    assert sess.run("report").tolist() == []


def test_only_variables_can_be_asked():
    with pytest.raises(ts.TypeError, match="expected a variable"):
        ts.report_uninitialized_variables([ts.constant(1)])


def test_freezing_drops_the_report(sess, tmp_path):
    ts.square(ts.variable(2.0), name="y")
    ts.report_uninitialized_variables(name="report")
    sess.run(ts.global_variables_initializer())
    ts.train.Saver().save(sess, tmp_path)
    ts.Freezer().convert(None, tmp_path, tmp_path / "frozen.yaml")
    frozen = ts.YamlLoader(ts.Graph()).load_from_file(tmp_path / "frozen.yaml")
    assert sess.run(frozen["y"]) == 4
    assert "report" not in frozen.nodes
