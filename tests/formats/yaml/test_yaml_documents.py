import json
import math
import shutil
import subprocess

import numpy as np
import pytest
import yaml
from hypothesis import given, strategies as st

import tensorstream_jax as ts
from tensorstream_jax._formats.yaml import bulk
from tensorstream_jax._formats.yaml.reader import MAX_DEPTH, Symbol, read_document
from tensorstream_jax._formats.yaml.writer import write_document


def read(content):
    return read_document(content, "f.yaml")


@pytest.mark.parametrize(
    ("spelling", "value"),
    [
        *[
            (text, text)
            for text in ["Y", "n", "1e3", "1.0e20", "NaN", "a:0", "12:30", "2020-01-01"]
        ],
        *[("'on'", "on"), ("'1'", "1"), ('"="', "="), ("!!str '<<'", "<<"), ('":a"', ":a")],
        *[("1.0e-08", 1e-8), ("1.0e+20", 1e20), ("-.inf", -math.inf), ("-3", -3), ("2.", 2.0)],
        *[("", None), ("~", None), ("true", True), ("False", False), ("!!float 1.5", 1.5)],
        *[(spelling, Symbol(":a b")) for spelling in [':"a b"', ":'a b'", "!ruby/symbol a b"]],
        *[
            ("! ':a: b'", Symbol(":a: b")),
            ("! 'a: b'", "a: b"),
            ("!str 1", "1"),
            ("!!float 1", 1.0),
        ],
        (":float32", Symbol(":float32")),
        ("!binary |-\n  AAH/\n  AA==", b"\0\1\xff\0"),
    ],
)
def test_scalars_are_read_as_ruby_reads_them(spelling, value):
    (found,) = read(f"- {spelling}")
    assert (type(found), found) == (type(value), value)


def test_aliases_and_merges():
    document = read("- &1 [&x 1.5, 2]\n- *1\n- *x\n- &m {a: 1, b: 2}\n- {<<: *m, b: 3}")
    assert document == [[1.5, 2], [1.5, 2], 1.5, {"a": 1, "b": 2}, {"a": 1, "b": 3}]


def _aliases(first, link, count):
    return "\n".join([f"- &0 {first}", *(f"- &{i + 1} {link.format(i)}" for i in range(count))])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[" * 101 + "]" * 101, "nested more than 100 deep"),
        ("[" * 100_000, "nest"),
        (_aliases("[]", "[*{}]", MAX_DEPTH), "nested more than 100 deep"),
        (_aliases("[1.0, 1.0]", "[*{0}, *{0}, *{0}, *{0}]", 40), "aliases expand to more than"),
        (_aliases("x" * 100_000, "[*{0}, *{0}]", 12), "aliases expand to more than"),
        ("&a [*a]", "refers to itself"),
        ("- !!python/object/apply:print [x]", "tag .* is not allowed"),
        ("- !ruby/object:Set {}", "tag .* is not allowed"),
        ("- !ruby/regexp /x/", "tag .* is not allowed"),
        ("- !binary '*'", "base64"),
        ("a: 1\na: 2", "line 2.*the key a occurs twice"),
        ("? [1]\n: 2", "a key must be a scalar"),
        ("--- 1\n--- 2", "line 2.*a second document"),
        ("- [1.0, 2", "cannot read the YAML"),
        ("- " + "9" * 5000, "cannot read the YAML"),
        ("- café".encode("cp1252"), "UTF-8 or UTF-16"),
        (b"\x89PNG\r\n\x1a\n\0", "UTF-8 or UTF-16"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_refusals_name_the_file_and_the_cause(content, cause):
    with pytest.raises(ts.ValueError, match=f"^f.yaml.*{cause}"):
        read(content)


_SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
_DOCUMENTS = st.recursive(
    _SCALARS | st.binary(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)
)


@given(_DOCUMENTS)
def test_what_is_written_is_read_back(document):
    assert repr(read(write_document([document]))) == repr([document])


def test_a_pyyaml_without_libyaml_will_do(monkeypatch):
    monkeypatch.delattr(yaml, "CBaseLoader")
    monkeypatch.delattr(yaml, "CDumper")
    document = [{Symbol(":a"): [1.5, ":b", "é😀\0", None], "c": b"\xff", "d": Symbol(":e")}]
    assert repr(read(write_document(document))) == repr(document)
    assert read(write_document([np.arange(300)])) == [list(range(300))]
    with pytest.raises(ts.ValueError, match=r"f\.yaml, line 1"):
        read("- [1")


@pytest.mark.parametrize("shape", [(300,), (3, 100), (2, 1, 9, 20)])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32"])
def test_a_large_array_is_listed_in_pieces(monkeypatch, shape, dtype):
    monkeypatch.setattr(bulk, "_CHUNK", 64)
    array = (np.arange(math.prod(shape)) % 7).reshape(shape[::-1]).T.astype(dtype)
    assert repr(read(write_document({"a": array, "b": 1}))) == repr({"a": array.tolist(), "b": 1})


@pytest.mark.skipif(not shutil.which("ruby"), reason="needs Ruby")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_ruby_reads_a_large_array_as_floats(dtype):
    powers = [sign * 10.0**exponent for exponent in range(-37, 38) for sign in (1, -1, 2.5, 0)]
    array = np.array([powers, [np.nan, np.inf, -np.inf] * 100], dtype)
    script = "puts JSON.dump(YAML.load(STDIN.read)[0].flatten.grep(Float))"
    command, content = ["ruby", "-ryaml", "-rjson", "-e", script], write_document([array])
    done = subprocess.run(command, input=content, text=True, capture_output=True, check=True)
    np.testing.assert_array_equal(np.array(json.loads(done.stdout), dtype), array.ravel())


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_floats_keep_every_bit(dtype):
    dtype = ts.Types(dtype).as_numpy_dtype
    numbers = np.frombuffer(np.random.default_rng(0).bytes(4000), dtype)
    # The shortest decimal of the last one rounds wrongly by way of a double.
    numbers = np.concatenate(
        [numbers, np.array([-0.0, np.inf, 7.038531e-26, 7.0385307e-26], dtype)]
    )
    with np.errstate(invalid="ignore"):
        numbers = numbers[numbers == numbers]
    assert np.array(read(write_document(numbers))).astype(dtype).tobytes() == numbers.tobytes()
