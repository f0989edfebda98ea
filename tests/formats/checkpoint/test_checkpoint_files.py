import base64
import json
import shutil
import subprocess
import tracemalloc
import zlib

import numpy as np
import pytest
import yaml
from hypothesis import given, settings, strategies as st

import tensorstream_jax as ts
from tests.checks import assert_same
from tests.formats import gem_files

WEIGHTS = np.random.default_rng(0).standard_normal((20, 10), np.float32)


def entry(array, pack=zlib.compress, encode=base64.b64encode, **changes):
    array = np.asarray(array)
    return {"shape": list(array.shape), "data": encode(pack(array.tobytes())).decode(), **changes}


def gem_text(entries, **others):
    return yaml.safe_dump({"variables": entries, **others}, explicit_start=True, sort_keys=False)


@pytest.fixture
def restore(sess, tmp_path):
    def restore(content, var_list=None):
        path = tmp_path / "saved.ckpt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        ts.train.Saver(var_list).restore(sess, path)

    return restore


@pytest.mark.parametrize(
    "text",
    [
        gem_text({"w": entry(WEIGHTS), "unused": entry([1])}),
        gem_text({"w": entry(WEIGHTS)}, global_step=None),
        gem_text({"w": entry(WEIGHTS, pack=bytes)}, global_step=3),
        gem_text({"w": entry(WEIGHTS, pack=bytes, encode=base64.encodebytes)}, global_step=3),
        json.dumps({"variables": {"w": WEIGHTS.tolist()}, "global_step": 3}, indent="\t"),
    ],
    ids=["1.0.9", "0.9.6", "0.9.1", "wrapped", "json"],
)
@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \n").removeprefix("---").rstrip().encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
    ids=["clean", "crlf", "cr", "spaces", "bom", "utf-16"],
)
def test_every_version_restores_however_it_was_saved(restore, text, saved):
    w = ts.get_variable("w", shape=WEIGHTS.shape)
    restore(saved(text))
    assert_same(w.read_value(), WEIGHTS, tolerance=0)


def test_long_data_may_be_folded_and_have_a_comment(restore):
    w, data = ts.get_variable("w", shape=WEIGHTS.shape), entry(WEIGHTS)["data"]
    restore(gem_text({"w": entry(WEIGHTS)}).replace(data, f"{data[:301]}\n      {data[301:]} # w"))
    assert_same(w.read_value(), WEIGHTS, tolerance=0)


def test_the_variable_supplies_the_dtype(restore):
    names = ["float16", "float64", "int32", "boolean", "string"]
    variables = [ts.get_variable(name, name, [2], ts.zeros_initializer()) for name in names]
    floats = entry(np.float32([1.5, -2]))
    strings = {**entry(np.frombuffer(b"---\n- a\n- 'no'\n", np.uint8)), "shape": [2]}
    entries = [floats, dict(floats), entry(np.int32([-1, 2])), entry([True, False]), strings]
    restore(gem_text(dict(zip(names, entries))))
    expected = [np.float16([1.5, -2]), np.float64([1.5, -2]), [-1, 2], [True, False], ["a", "no"]]
    assert_same([variable.read_value() for variable in variables], expected)


def test_the_oldest_files_keep_all_their_digits(restore):
    w, n = ts.get_variable("w", "float64", [2]), ts.get_variable("n", "int64", [])
    restore('{"variables":{"w":[0.1,1e-08],"n":9007199254740993},"global_step":null}')
    assert (w.read_value().tolist(), n.read_value()) == ([0.1, 1e-8], 9007199254740993)


@pytest.mark.parametrize(
    ("item", "dtype"),
    [
        (entry(np.float32([1, 1e6]), dtype="float32"), "float16"),
        (entry(np.float32([1, -1e6]), dtype="bfloat16"), "float16"),
        (entry(np.float32([1, 1e6])), "float16"),
        (entry(np.float32([0, 1e-10]), dtype="float32"), "float16"),
        (entry(np.float64([1, 1e300]), dtype="float64"), "float32"),
        (entry(np.float32([1, 3.4e38]), dtype="float32"), "bfloat16"),
        ([1, 1e300], "float32"),
        ([1, 70000], "float16"),
    ],
)
def test_a_number_that_would_be_lost_is_refused(restore, item, dtype):
    ts.get_variable("w", dtype, [2])
    with pytest.raises(ts.ValueError, match=f"'w': .* does not fit in {dtype}"):
        restore(gem_text({"w": item}))


@pytest.mark.parametrize(("saved", "dtype"), [("float32", "float16"), ("float16", "float32")])
def test_floats_are_otherwise_rounded_or_widened(restore, saved, dtype):
    w, values = ts.get_variable("w", dtype, [4]), np.float32([0.1, 1e-10, np.inf, np.nan])
    restore(gem_text({"w": entry(values, dtype=saved)}))
    np.testing.assert_array_equal(w.read_value(), values.astype(np.float16).astype(dtype))


def test_the_gems_graph_file_tells_integers_from_floats(restore, tmp_path):
    ts.get_variable("w", "float32", [2])
    (tmp_path / "model.yaml").write_text(gem_files.text(gem_files.variable("v", "w", "int32")))
    with pytest.raises(ts.ValueError, match="saved as int32, but is now float32"):
        restore(gem_text({"w": entry(np.int32([1, 2]))}))


def scalars(**values):
    return gem_text({key: entry(np.float32(value)) for key, value in values.items()})


def test_the_gems_keys_for_scopes_and_slots_are_tried(restore):
    with ts.variable_scope("a"), ts.variable_scope("b"):
        v = ts.get_variable("v", shape=[])
    optimizer = ts.train.MomentumOptimizer(0.1, 0.9)
    optimizer.minimize(v * v)
    restore(scalars(**{"b/v": 1, "b/v/momentum": 2}))
    assert [v.read_value(), optimizer.get_slot(v, "momentum").read_value()] == [1, 2]
    restore(scalars(**{"b/v": 1, "a/b/v": 3}), [v])
    assert v.read_value() == 3


@pytest.mark.parametrize(("rival", "message"), [("c/b/v", "ambiguous"), ("b/v", "no variable")])
def test_a_key_that_another_variable_could_own_is_not_guessed(restore, rival, message):
    v, _ = ts.variable(0.0, name="a/b/v"), ts.variable(0.0, name=rival)
    with pytest.raises(ts.KeyError, match=message):
        restore(scalars(**{"b/v": 1}), [v])


PAIR = np.float32([1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("- :op: const", "not a checkpoint"),
        ("variables: 3", "no mapping of `variables`"),
        ("variables: [", "cannot read the YAML"),
        ("variables: !!python/name:os.getcwd ''", "tag .* is not allowed"),
        ("[" * 100_000, "nest"),
        (gem_text({}, format_version=2), "format version 2.*upgrade"),
        (gem_text({}, slots={"s": {"optimizer": 0}}), "`slots` are damaged"),
        (gem_text({}, format_version="x"), "not a format version"),
        (gem_text({"w": {"shape": [2]}}), "'w': it has no base64"),
        (gem_text({"w": entry(PAIR, shape=[-2])}), "'w': its shape must be a list of sizes"),
        (gem_text({"w": entry(PAIR, shape=[2**62, 0])}), "'w': shape .* is too large"),
        (gem_text({"w": entry(PAIR, dtype="complex")}), "'w': unknown dtype"),
        (gem_text({"w": entry(PAIR[:1], shape=[2])}), "'w': .* takes 8 bytes, but .* holds 4"),
        (gem_text({"w": entry(PAIR, lambda b: zlib.compress(b)[:-2])}), "'w': .* cut short"),
        (gem_text({"w": entry(PAIR, data="eJ!!")}), "'w': its data is damaged"),
        ('{"variables": {"w": [1, [2]]}}', "'w': the rows"),
        ('{"variables": {"w": ["1", "2"]}}', "'w': it holds text"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_bad_file_is_named_with_the_cause(restore, text, message):
    w = ts.get_variable("w", shape=[2])
    with pytest.raises(ts.ValueError, match=rf"saved\.ckpt.*{message}"):
        restore(text)
    assert w.read_value() is None


def test_an_entry_is_not_inflated_past_its_shape(restore):
    ts.get_variable("w", shape=[2])
    text = gem_text({"w": entry(np.zeros(20_000_000, np.uint8), shape=[2])})
    tracemalloc.start()
    try:
        with pytest.raises(ts.ValueError, match="takes 8 bytes, but its data holds more"):
            restore(text)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


MUTATIONS = st.tuples(
    st.integers(0, 2000),
    st.sampled_from([0, 0, 1, 1, 2, 9, 5000]),
    st.sampled_from([b"", b"0", b"9", b"-", b"A", b"=", b"\n", b" ", b"[", b"*a", b"&a ", b"!"])
    | st.binary(max_size=3),
)


@pytest.mark.parametrize("writer", ["ours", "gem"])
def test_a_mutated_file_restores_the_same_values_or_none(sess, tmp_path, restore, writer):
    values = {"w": WEIGHTS[:7], "n": np.int64([3, -4]), "b": np.array([True, False])}
    variables = [ts.variable(value, name=name) for name, value in values.items()]
    zero = ts.group([v.assign(np.zeros_like(x)) for v, x in zip(variables, values.values())])
    sess.run(ts.global_variables_initializer())
    ts.train.Saver().save(sess, tmp_path)
    valid = (tmp_path / "model-.ckpt").read_bytes()
    if writer == "gem":
        valid = gem_text({name: entry(value) for name, value in values.items()}).encode()

    @settings(max_examples=200)
    @given(st.lists(MUTATIONS, min_size=1, max_size=2))
    def check(mutations):
        content = bytearray(valid)
        for position, length, replacement in mutations:
            start = position % (len(content) + 1)
            content[start : start + length] = replacement
        sess.run(zero)
        expected, message = list(values.values()), "saved.ckpt"
        try:
            restore(content)
        except ts.ValueError as error:
            expected, message = list(map(np.zeros_like, expected)), str(error)
        assert "saved.ckpt" in message
        assert_same([v.read_value() for v in variables], expected, tolerance=0)

    check()


@pytest.mark.skipif(not shutil.which("ruby"), reason="needs Ruby")
def test_ruby_reads_what_we_write(sess, tmp_path):
    ts.variable(WEIGHTS, name="no"), ts.variable(np.float16(1.5), name="Variable:0")
    ts.train.AdagradOptimizer(1.0, 0.5).minimize(
        ts.variable(2.0, name="<<"), ts.global_variables()[2:]
    )
    sess.run(ts.global_variables_initializer())
    x = ts.placeholder("float32", [None])
    metrics = {"<<": ts.reduce_sum(x) * np.nan, ":no": ts.random_uniform([], seed=1)}
    ts.train.fit(sess, [], {x: [1]}, batch_size=1, metrics=metrics, checkpoint_dir=tmp_path)
    assert "random_runs" in (tmp_path / "model-.ckpt").read_text()
    script = """
        entries = YAML.safe_load(File.read(ARGV[0]))["variables"]
        puts entries.transform_values { |entry|
          [entry["shape"], Zlib::Inflate.inflate(entry["data"].unpack1("m0")).unpack("e*")]
        }.to_json
    """
    command = ["ruby", "-ryaml", "-rzlib", "-rjson", "-e", script, tmp_path / "model-.ckpt"]
    read = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert read == {
        "no": [[20, 10], WEIGHTS.ravel().tolist()],
        "Variable:0": [[], [1.5]],
        "<<": [[], [2]],
        "variable_v2_2/Adagrad": [[], [0.5]],
    }
