import copy
import functools
import operator
import random
from contextlib import suppress

import pytest
import yaml

import tensorstream_jax as ts
from tensorstream_jax._graph.variable import variables_of
from tests.formats.gem_files import const, initializer, node, placeholder, text, variable

_GOOD = [variable("v", "w"), const("c", [1.0, 2.0]), *initializer("w", "c")]
_MAY_WARN = pytest.mark.filterwarnings("ignore:a loaded constant|.* seems to be truncated")


def _state(graph):
    collections = {key: [id(m) for m in members] for key, members in graph.collections.items()}
    return graph.node_keys, list(variables_of(graph)), collections, graph.random_seed


def _with(*entries):
    return text(*_GOOD, *entries)


def _constant(value, shape, dtype=":float32"):
    return _with(node("const", "bad", value=value, shape=shape, data_type=dtype))


def _header(**fields):
    return _with({**const("bad", 1.0), ":graph": {"format_version": 1, "seed": 1, **fields}})


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        ("", ts.ValueError, "the file is empty"),
        ("variables: {}", ts.ValueError, "a graph is a list of nodes"),
        (_with(7), ts.ValueError, "entry 5 is 7, not a node"),
        (_with({":op": "add", ":name": "bad"}), ts.ValueError, "'bad'.*:inputs is missing"),
        (_with({**const("bad", 1), ":attrs": [1]}), ts.ValueError, "'bad'.*must be a mapping"),
        (_with(node("abs", "bad", ["c"])), ts.ValueError, "'bad'.*a name is text"),
        (_with(const("c", 1.0)), ts.ValueError, "'c'.*line 8 has the same name"),
        (_with(node("add", "bad", "c")), ts.ValueError, "'bad'.*cannot take 1 inputs"),
        (_with(node("assign", "bad", "c")), ts.ValueError, "'bad'.*:var_name"),
        (_with(node("abs", "bad", "nope")), ts.KeyError, "'bad'.*'nope' is neither"),
        (_with(node("abs", "bad", "bad")), ts.ValueError, "'bad'.*circular"),
        (_with(node("abs", "a", "b"), node("abs", "b", "a")), ts.ValueError, "'b'.*circular.*'a'"),
        (_with(node("fft", "a"), node("dct", "b")), ts.NotImplementedError, "dct.*'b'.*fft.*'a'"),
        (_with(node("cast", "bad", "c")), ts.ValueError, "'bad'.*data_type"),
        (_with(node("softmax", "bad", "c", axis="x")), ts.ValueError, "'bad'.*do not fit"),
        (_with(node("unstack", "bad", "c", num=10**10)), ts.ValueError, "'bad'.*outputs"),
        (_with(node("gradients", "bad", "c", targets=1, sources=3)), ts.ValueError, "'bad'.*match"),
        (_with(placeholder("bad", [-2])), ts.ValueError, "'bad'.*negative"),
        (_constant([1.0, 2.0], [3]), ts.ValueError, r"'bad'.*\[3\], but its data has \[2\]"),
        (_constant([[1.0, 2.0]], [2, 1]), ts.ValueError, r"'bad'.*but its data has \[1, 2\]"),
        (_constant([[1.0], [1.0, 2.0]], None), ts.ValueError, "'bad'.*differ in length"),
        (_constant(0.0, [10**6, 10**6]), ts.ValueError, "'bad'.*at most 268,435,456 elements"),
        (_constant(b"12345", [1]), ts.ValueError, "'bad'.*5 bytes"),
        (_constant(["1,5"], [1]), ts.ValueError, "'bad'.*not of type float32"),
        (_constant([1.0, None], [2]), ts.ValueError, "'bad'.*lacks an element"),
        (_constant(None, []), ts.ValueError, "'bad'.*no :value"),
        (_constant(300, [], ":uint8"), ts.ValueError, "'bad'.*300 does not fit"),
        (_constant(1, [], ":complex"), ts.ValueError, "'bad'.*unknown dtype 'complex'"),
        (_header(format_version=2), ts.ValueError, "format version 2.*upgrade"),
        (_header(last_node="end"), ts.ValueError, "truncated.*'end'"),
        (_header(collections={"k": [{"variable": "c"}]}), ts.KeyError, "'k' lists 'c'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_file_is_named_with_its_cause_and_changes_nothing(
    sess, tmp_path, content, error, cause
):
    own = ts.variable(7.0, name="w")
    sess.run(own.initializer)
    before = _state(own.graph)
    (tmp_path / "model.yaml").write_text(content)
    with pytest.raises(error, match=f"model.yaml.*{cause}"):
        ts.YamlLoader().load_from_file(tmp_path / "model.yaml")
    assert _state(own.graph) == before
    assert own.read_value() == 7


def test_a_missing_file(tmp_path):
    with pytest.raises(ts.OSError, match=r"nope.yaml: No such file"):
        ts.YamlLoader().load_from_file(tmp_path / "nope.yaml")


def test_a_newer_version_is_refused_before_its_nodes_are_judged():
    newer = {":graph": {":format_version": 2}, ":kind": "of the future"}
    with pytest.raises(ts.NotImplementedError, match="format version 2"):
        ts.YamlLoader().load_from_string(text(newer))


@functools.cache
def _our_file():
    with ts.Graph().as_default() as graph:
        ts.set_random_seed(1)
        x = ts.placeholder("float32", [None, 2], name="x")
        w = ts.variable(ts.random_normal([2, 2]), name="w")
        left, right = ts.split(ts.matmul(x, w), 2, axis=1)
        _, total = ts.while_loop(
            lambda i, t: i < 2, lambda i, t: (i + 1, t * right), [0, left], maximum_iterations=2
        )
        loss = ts.cond(ts.size(x) > 0, ts.reduce_sum(total[:, :1]), 0.0)
        ts.train.MomentumOptimizer(0.1, 0.9).minimize(
            loss, global_step=ts.train.create_global_step()
        )
    return ts.Yaml().get_string(graph)


def _gem_file():
    return _with(
        *[variable("s", "s"), node("zeros", "z"), *initializer("s", "z"), const("k", 0, "int32")],
        node("variable_v2", "old", container={":shape": [2]}, data_type=":float32"),
        node("assign", "old/init", "old", "c"),
        node("apply_momentum", "step", "v", "s", "c", "c", "c", use_nesterov=True),
        *[node("no_op", "block", "step"), node("unstack", "parts", "v", axis=0)],
        *[node("identity", "after", "parts", "block"), node("index", "y", "after", "k")],
        *[placeholder("file", [], "string"), const("key", "w", "string")],
        *[node("save_ts", "save", "file", "v"), node("restore_ts", "restore", "file", "key")],
    )


def test_our_files_show_any_truncation():
    content = _our_file().rstrip()
    for length in random.Random(0).sample(range(len(content)), 150):
        with pytest.raises(ts.ValueError, match="<string>"):
            ts.YamlLoader().load_from_string(content[:length])


@pytest.mark.parametrize(
    ("last", "sign"),
    [
        (placeholder("ts_filename", [], "string"), "some of the nodes that a Saver makes"),
        (const("gradient_wrt_v/mul_grad/Const", 1.0), "a gradient"),
        (const("Adam/learning_rate", 0.1), "an optimizer's step"),
        (node("apply_gradient_descent", "GD/update_v/apply", "v", "c", "c"), "an optimizer's step"),
    ],
)
def test_a_gem_file_that_stops_short_draws_a_warning(last, sign):
    with pytest.warns(UserWarning, match=f"seems to be truncated: .*{sign}") as caught:
        graph = ts.YamlLoader().load_from_string(text(*_GOOD, last))
    assert last[":name"] in graph
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("value", "dtype", "cause", "loaded"),
    [
        ([1.0, 1e6], "float16", "1000000.0 does not fit in float16", [1, float("inf")]),
        ([1e-60], "float32", "1e-60 does not fit in float32", [0]),
        ([2**60 + 1, 2.5], "int64", "2.5 is cut to a whole number", [2**60 + 1, 2]),
    ],
)
def test_a_constant_that_its_dtype_cannot_hold_draws_a_warning(value, dtype, cause, loaded):
    with pytest.warns(UserWarning, match=cause):
        graph = ts.YamlLoader().load_from_string(text(const("c", value, dtype)))
    assert graph["c"].value.tolist() == loaded


def _loads_whole_or_not_at_all(content):
    graph = ts.Graph()
    try:
        ts.YamlLoader(graph).load_from_string(content)
    except ts.TensorStreamError as error:
        message = str(error)
    else:
        with suppress(ts.TensorStreamError):  # What loads can be written, or refused in words.
            ts.Yaml().get_string(graph)
        return True
    assert message.startswith("<string>")
    assert _state(graph) == _state(ts.Graph())
    return False


@_MAY_WARN
@pytest.mark.parametrize("file", [_our_file, _gem_file])
def test_damaged_bytes(file):
    draw, outcomes = random.Random(0), set()
    for _ in range(150):
        content = bytearray(file().encode())
        at = draw.randrange(len(content))
        noise = draw.choice([b"", b"-", b"9", b"\n", b": ", b"[", b'"', b"*a", b"\xff", b"!"])
        content[at : at + draw.choice([0, 1, 30])] = noise
        outcomes.add(_loads_whole_or_not_at_all(bytes(content)))
    assert outcomes == {True, False}


def _places(value, path=()):
    if isinstance(value, list | dict):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from _places(value[key], (*path, key))


def mutations(content, count, seed=0):
    """Documents with one value removed, replaced by a strange one, or by one from elsewhere."""
    draw, document = random.Random(seed), yaml.load(content, yaml.CSafeLoader)
    places = list(_places(document))
    strange = [None, True, -1, 0, 10**30, 1.5, float("nan"), "", "x", b"\xff", [], [[]], {"a": 1}]
    for _ in range(count):
        changed = copy.deepcopy(document)
        *path, key = draw.choice(places)
        parent = functools.reduce(operator.getitem, path, changed)
        alike = draw.choice([place for place in places if place[-1] == key])
        choice = draw.random()
        if choice < 0.15:
            del parent[key]
        elif choice < 0.6:
            parent[key] = draw.choice(strange)
        else:
            parent[key] = functools.reduce(operator.getitem, alike, document)
        yield yaml.dump(changed, Dumper=yaml.CSafeDumper, sort_keys=False)


@_MAY_WARN
@pytest.mark.parametrize("file", [_our_file, _gem_file])
def test_damaged_structure(file):
    assert _loads_whole_or_not_at_all(file())
    assert set(map(_loads_whole_or_not_at_all, mutations(file(), 150))) == {True, False}
