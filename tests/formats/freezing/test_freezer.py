import jax.numpy as jnp
import numpy as np
import pytest
import yaml

import tensorstream_jax as ts
from tensorstream_jax._formats.yaml_graph.gem_ops import RUNS_IN_GEM
from tests.checks import assert_same


@pytest.fixture
def freeze(sess, tmp_path):
    """Save the default graph as it is, freeze the folder, and load the result."""

    def convert(var_list=None, **options):
        ts.train.Saver(var_list).save(sess, tmp_path / "model")
        ts.Freezer().convert(sess, tmp_path / "model", tmp_path / "frozen.yaml", **options)
        return ts.YamlLoader(ts.Graph()).load_from_file(tmp_path / "frozen.yaml")

    return convert


@pytest.fixture
def w(sess):
    """The weights of a small model that has trained for a step."""
    x = ts.placeholder("float32", [None, 2], name="x")
    w = ts.variable(ts.constant([[1.0], [2.0]], name="start"), name="w")
    loss = ts.reduce_sum(ts.matmul(x, w, name="y"), name="loss")
    ts.identity(ts.gradients(loss, [x])[0], name="slope")
    step = ts.train.create_global_step()
    train = ts.train.MomentumOptimizer(0.5, 0.9).minimize(loss, global_step=step, name="train")
    sess.run(ts.global_variables_initializer())
    sess.run(train, {x: [[1, 1]]})
    return w


def test_variables_become_constants_and_training_goes(sess, freeze, w):
    frozen = freeze()
    assert_same(frozen[w.op.name].value, np.float32([[0.5], [1.5]]))
    assert sess.run(frozen["loss"], {frozen["x"]: [[2, 2]]}) == 4
    assert {"train", "slope", "start"}.isdisjoint(frozen.nodes)
    assert {node.operation for node in frozen.nodes.values()} == {
        *("placeholder", "const", "mat_mul", "sum")
    }


def test_outputs_prune_and_need_only_their_own_variables(freeze, w):
    assert freeze([w], outputs=["y"]).node_keys == ["x", w.op.name, "y"]
    with pytest.raises(ts.KeyError, match="no variable named 'global_step'"):
        freeze([w])


def test_a_gradient_is_kept_if_asked_for(sess, freeze, w):
    frozen = freeze(outputs="slope")
    assert sess.run(frozen["slope"], {frozen["x"]: [[0, 0]]}).tolist() == [[0.5, 1.5]]


def test_a_loop_reads_the_frozen_value(sess, freeze, w):
    ts.identity(ts.while_loop(lambda t: t < 5, lambda t: t + ts.reduce_sum(w), [0.0]), name="end")
    assert sess.run(freeze()["end"]) == 6


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"outputs": ["nope"]}, ts.KeyError, "'nope'"),
        ({"seed": "kept"}, ts.ValueError, "seed must be"),
        ({"outputs": []}, ts.ValueError, "outputs is empty"),
        ({"outputs": ["train"]}, ts.ValueError, "depend on .*apply_momentum"),
        ({"outputs": ["slope"], "portable": True}, ts.ValueError, "cannot run gradients, in"),
    ],
)
def test_what_cannot_be_frozen_writes_nothing(freeze, w, tmp_path, options, error, cause):
    with pytest.raises(error, match=cause):
        freeze(**options)
    assert not (tmp_path / "frozen.yaml").exists()


@pytest.fixture(params=["folder", "live"])
def either_road(request, sess, freeze, tmp_path):
    def live(**options):
        ts.Freezer().convert(sess, None, tmp_path / "frozen.yaml", **options)
        return ts.YamlLoader(ts.Graph()).load_from_file(tmp_path / "frozen.yaml")

    return freeze if request.param == "folder" else live


@pytest.mark.parametrize("fed_gradient", [False, True])
def test_a_model_trained_with_optax_freezes(sess, either_road, fed_gradient):
    optimizer = ts.train.OptaxOptimizer(pytest.importorskip("optax").sgd(0.5, momentum=0.9))
    x, w = ts.placeholder("float32", [], name="x"), ts.variable(3.0, name="w")
    y = ts.multiply(x, w, name="y")
    train = optimizer.apply_gradients([(x, w)]) if fed_gradient else optimizer.minimize(y)
    sess.run(ts.global_variables_initializer())
    sess.run(train, {x: 2})
    assert "Optax/step" in y.graph
    for frozen in (either_road(), either_road(outputs=y)):
        assert "Optax/step" not in frozen
        assert sess.run(frozen["y"], {frozen["x"]: 5}) == 10


def test_a_python_function_is_in_the_way_only_if_it_is_needed(sess, either_road):
    w = ts.variable(3.0, name="w")
    ts.identity(ts.from_jax(jnp.sin)(ts.negative(w, name="y")), name="z")
    sess.run(w.initializer)
    assert sess.run(either_road(outputs="y")["y"]) == -3
    with pytest.raises(ts.ValueError, match=r"freeze 'sin': it holds a Python.*outputs need it"):
        either_road(outputs="z")
    with pytest.raises(ts.ValueError, match=r"freeze 'sin'.*name the outputs"):
        either_road()


def test_a_layer_with_a_python_function_is_not_dropped_in_silence(tmp_path):
    ts.layers.dense(ts.placeholder("float32", [1, 1]), 1, ts.from_jax(jnp.sin))
    with pytest.raises(ts.ValueError, match=r"cannot freeze '.*sin'"):
        ts.Freezer().convert(None, None, tmp_path / "frozen.yaml")


def test_a_node_from_before_a_reset_is_in_the_way_only_if_it_is_needed(sess, either_road):
    old = ts.constant(1.0, name="old")
    ts.get_default_graph().reset()
    w = ts.variable(3.0, name="w")
    ts.add(ts.negative(w, name="y"), old, name="z")
    sess.run(w.initializer)
    assert sess.run(either_road(outputs="y")["y"]) == -3
    with pytest.raises(ts.ValueError, match=r"freeze 'z': its input 'old', .* is from before"):
        either_road(outputs="z")


def test_a_live_model_is_that_of_its_outputs_and_must_be_initialised(tmp_path):
    with ts.Graph().as_default():
        y = -ts.variable(1.0, name="w")
    with pytest.raises(ts.FailedPreconditionError, match="not initialised: 'w'"):
        ts.Freezer().convert(None, None, tmp_path / "frozen.yaml", outputs=y)
    with pytest.raises(ts.ValueError, match="default graph is empty"):
        ts.Freezer().convert(None, None, tmp_path / "frozen.yaml")


def _first_draw(graph):
    with ts.session() as sess:
        return sess.run(graph["y"]).tolist()


def test_a_frozen_sampler_repeats_itself_only_if_asked_to(either_road):
    ts.set_random_seed(5)
    graph = ts.random_uniform([8], name="y").graph
    unseeded, seeded = either_road(), either_road(seed=0, portable=True)
    assert _first_draw(unseeded) != _first_draw(unseeded)
    assert _first_draw(seeded) == _first_draw(seeded) != _first_draw(graph)
    assert _first_draw(either_road(seed="keep")) == _first_draw(graph)
    assert graph.random_seed == 5


def test_an_ops_own_seed_stays_with_a_warning(freeze):
    graph = ts.random_uniform([8], name="y", seed=1).graph
    with pytest.warns(UserWarning, match="each new session repeats the draws of 'y'"):
        assert _first_draw(freeze()) == _first_draw(graph)
    assert _first_draw(freeze(seed="keep")) == _first_draw(graph)


def test_a_folder_without_a_checkpoint(tmp_path):
    with pytest.raises(ts.OSError, match="no checkpoint"):
        ts.Freezer().convert(None, tmp_path, tmp_path / "frozen.yaml")


def test_all_that_the_gem_cannot_run_is_named(freeze):
    x = ts.placeholder("float32", name="x")
    ts.random_shuffle(x, name="a"), ts.reduce_max(x, name="b"), ts.cast(x, "int8", name="c")
    cause = "random_shuffle, in 'a'; reduce_max .*rank.*, in 'b'; cast .*no int8.*, in 'c'"
    with pytest.raises(ts.NotImplementedError, match=cause):
        freeze(portable=True)


def test_the_gem_has_no_grouped_convolution(freeze):
    images = ts.placeholder("float32", shape=[1, 2, 2, 4])
    ts.nn.conv2d(images, ts.ones([1, 1, 2, 2]), [1, 1, 1, 1], "SAME")
    with pytest.raises(ts.NotImplementedError, match="no groups of channels"):
        freeze(portable=True)


def _weights(*shape):
    return ts.variable(np.random.default_rng(1).normal(size=shape).astype(np.float32))


# Each is a function of images of shape [None, 5, 4, 2].
_LACKING = {
    "activations": lambda x: [ts.sec(x), ts.nn.elu(x), ts.nn.softplus(x * 50), ts.nn.gelu(x)],
    "predicates": lambda x: [ts.is_nan(ts.log(x)), ts.is_finite(1 / ts.round(x))],
    "logic": lambda x: [ts.logical_not(x > 0), ts.logical_or(x > 1, x < 0)],
    "any and all": lambda x: [ts.reduce_any(x > 1, 1), ts.reduce_all(x > -1, [0, -1], True)],
    "extremes": lambda x: [ts.reduce_max(x), ts.reduce_min(x, [0, 2], True), ts.reduce_max(x, -1)],
    "unsigned": lambda x: [ts.reduce_min(ts.cast(abs(x) * 3, "uint8"), 1)],
    "composites": lambda x: [ts.reduce_logsumexp(x, 1), ts.clip_by_norm(x, 1.0)],
    "cumsum": lambda x: [ts.cumsum(x, 1), ts.cumsum(x, -2, exclusive=True, reverse=True)],
    "one_hot": lambda x: [ts.one_hot(ts.argmax(x, 1), 4), ts.one_hot(ts.argmax(x, 1), 5, axis=1)],
    "subscripts": lambda x: [x[:, -1, None, ::-2], x[..., 1:], x[0, 1], ts.reverse(x, [1, -1])],
    "max_pool": lambda x: [ts.nn.max_pool(x, 3, 2, "SAME"), ts.nn.max_pool(x, 2, 2, "VALID")],
    "avg_pool": lambda x: [ts.nn.avg_pool(x, 3, 2, "SAME"), ts.nn.avg_pool(x, 2, 1, "VALID")],
    "depthwise": lambda x: [ts.nn.depthwise_conv2d(x, _weights(2, 2, 2, 3), 1, "SAME", rate=2)],
    "transposed": lambda x: [
        ts.nn.conv2d_transpose(x, _weights(3, 2, 1, 2), [ts.shape(x)[0], 9, 8, 1], 2, "SAME"),
        ts.nn.conv2d_transpose(x, _weights(3, 2, 1, 2), [3, 12, 8, 1], 2, "VALID"),
    ],
    "sort": lambda x: [ts.sort(x, 1), ts.argsort(ts.round(x), 2, "DESCENDING"), ts.argsort(x)],
    "masks": lambda x: [ts.band_part(x, 1, 0), ts.sequence_mask(ts.argmax(x, 1), 3)],
    "resize": lambda x: [ts.image.resize(x, [3, 7], method) for method in range(4)],
    "conv1d": lambda x: [ts.layers.conv1d(x[:, :, 0], 3, 2, 1, "causal", dilation_rate=2)],
    "einsum": lambda x: [ts.einsum("bhwc,bhvc->vbw", x, x), ts.einsum("...wc->c...", x)],
    "tensordot": lambda x: [ts.tensordot(x, _weights(2, 3, 5), [[1, -1], [2, 0]])],
    "several results": lambda x: ts.cond(ts.size(x) > 1, lambda: [x, -x], lambda: [x * 2, x]),
    "default": lambda x: [x * ts.placeholder_with_default(2.0, [])],
    "constant": lambda x: [ts.norm(_weights(2, 2), 2, [0, 1]) * ts.linspace(0.0, 1.0, 2) * x],
}
_FAULTY = {
    "add": lambda x: [x[:, :1] + _weights(5, 1, 1), _weights(3) + ts.reshape(x, [-1, 1])],
    "floor_div": lambda x: [ts.floor_div(x, 0.25)],
    "softmax": lambda x: [ts.nn.softmax(x, 1)],
    "log_softmax": lambda x: [ts.nn.log_softmax(x), ts.nn.log_softmax(x, 0)],
    "conv2d": lambda x: [
        ts.nn.conv2d(x, _weights(2, 3, 2, 1), [1, 2, 2, 1], "SAME"),
        ts.nn.conv2d(x, _weights(2, 2, 2, 1), [1, 2, 1, 1], "SAME", dilations=[3, 2]),
    ],
    "bias_add": lambda x: [ts.nn.bias_add(x, _weights(5), "NCHW")],
    "mat_mul": lambda x: [ts.matmul(x, _weights(2, 3)), ts.matmul(x, x, transpose_a=True)],
    "gather": lambda x: [ts.gather(x, [[1], [3]], axis=2), ts.gather(x, 1)],
    "pad": lambda x: [ts.pad(x, [[0, 0], [2, 1], [0, 0], [1, 0]], "REFLECT")],
    "slice": lambda x: [ts.slice(x, [0, 1, 0, 0], ts.constant([-1, 2, 2, 1]))],
    "strided_slice": lambda x: [ts.strided_slice(_weights(4, 3), [-1, 0], [0, -1], [-1, 1])],
    "expand_dims": lambda x: [ts.expand_dims(x, 4), ts.expand_dims(x, -2)],
    "argmax": lambda x: [ts.argmax(x, -1)],
    "concat": lambda x: [ts.concat([x, x], -2)],
    "split": lambda x: ts.split(x, 2, -1),
    "dynamic_partition": lambda x: [ts.boolean_mask(x, x[..., 0] > 0)],
    "unstack": lambda x: ts.unstack(x, axis=-1),
    "cast": lambda x: [ts.cast(ts.nn.relu(x), "boolean")],
    "case": lambda x: [ts.case([(ts.size(x) > 1, x), (ts.size(x) > 2, -x)], x * 2)],
}


def _forms(graph, op):
    def form(node):
        return repr([node.options, *((item.shape, item.const_value) for item in node.inputs)])

    return {form(node) for node in graph.nodes.values() if node.operation == op}


@pytest.mark.parametrize("name", {**_LACKING, **_FAULTY})
def test_a_portable_file_holds_only_the_gems_ops_and_gives_the_same(sess, freeze, tmp_path, name):
    x = ts.placeholder("float32", [None, 5, 4, 2], name="x")
    results = {**_LACKING, **_FAULTY}[name](x)
    sess.run(ts.global_variables_initializer())
    frozen = freeze(portable=True)

    entries = yaml.load((tmp_path / "frozen.yaml").read_bytes(), yaml.CSafeLoader)
    assert {entry[":op"][1:] for entry in entries} <= RUNS_IN_GEM
    if name in _FAULTY:
        assert _forms(x.graph, name).isdisjoint(_forms(frozen, name))
    images = np.random.default_rng(0).normal(size=(3, 5, 4, 2))
    actual = sess.run([frozen[result.name] for result in results], {frozen["x"]: images})
    assert_same(actual, sess.run(results, {x: images}), tolerance=1e-4)


def test_a_graph_def_holds_the_outputs_or_is_not_written(sess, w, tmp_path):
    ts.train.Saver().save(sess, tmp_path)
    target = tmp_path / "frozen.pb"
    with pytest.raises(ts.NotImplementedError, match="cannot write 'slope' as a GraphDef"):
        ts.Freezer().convert(None, tmp_path, target, outputs=["y", "slope"])
    assert not target.exists()
    ts.Freezer().convert(None, tmp_path, target, outputs=["y"])
    frozen = ts.Graph.parse_from_string(target.read_bytes())
    assert_same(sess.run(frozen["y"], {"x": np.eye(2)}), w.read_value())


def test_a_graph_file_is_not_a_folder_to_freeze(tmp_path):
    ts.train.write_graph(ts.constant(1).graph, tmp_path, "graph.yaml")
    with pytest.raises(ts.ValueError, match="freezing takes a Saver folder"):
        ts.Freezer().convert(None, tmp_path / "graph.yaml", tmp_path / "frozen.yaml")
