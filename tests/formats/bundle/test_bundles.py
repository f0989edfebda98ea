"""TensorFlow's checkpoints, as `ts.train` reads them."""

import shutil
import struct
from pathlib import Path

import pytest

import tensorstream_jax as ts
from tensorstream_jax._formats.tensorflow.bundle import index
from tensorstream_jax._formats.tensorflow.bundle.encoding import checksum, uncompressed, varints

SAMPLE = Path(__file__).parent / "sample"
W = [[0.5, 1.5, 2.5]]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "copy")


@pytest.mark.parametrize("path", [SAMPLE, SAMPLE / "model"], ids=["folder", "prefix"])
def test_variables_are_listed_and_loaded(path):
    listed = dict(ts.train.list_variables(path))
    assert listed == {
        "global_step": [],
        "layer/w": [1, 3],
        "parts": [4, 2],
        "wave": [],
        "words": [2],
    }
    assert ts.train.load_variable(path, "layer/w:0").tolist() == W
    assert ts.train.load_variable(path, "parts").tolist() == [[1, 2], [3, 4]] * 2
    assert ts.train.load_variable(path, "words").tolist() == ["no", "jä"]
    assert repr(ts.train.load_variable(path, "global_step")) == "np.int64(7)"


def test_a_saver_restores_and_initializers_start_from_it(sess):
    w, step = ts.get_variable("layer/w", "float64", [1, 3]), ts.train.get_or_create_global_step()
    assert ts.train.Saver().restore(sess, SAMPLE)
    assert (sess.run(w).tolist(), sess.run(step)) == (W, 7)
    new = ts.get_variable("new/w", shape=[1, 3])
    ts.train.init_from_checkpoint(SAMPLE, {"layer/": "new/"})
    assert sess.run(new.initializer).tolist() == W


def test_a_dtype_that_we_lack_is_named_as_the_cause():
    with pytest.raises(ts.NotImplementedError, match="'wave': its dtype, number 8, is not"):
        ts.train.load_variable(SAMPLE, "wave", dtype="float32")


@pytest.mark.parametrize("suffix", ["index", "data-00001-of-00002", "meta"])
def test_one_of_its_files_is_no_checkpoint(suffix):
    with pytest.raises(ts.ValueError, match=r"give the prefix, .*model$"):
        ts.train.list_variables(SAMPLE / f"model.{suffix}")


def test_the_old_format_is_recognised(tmp_path):
    shutil.copy(SAMPLE / "model.index", tmp_path / "old.ckpt")  # It is such a table too.
    with pytest.raises(ts.ValueError, match="old V1 format"):
        ts.train.list_variables(tmp_path / "old.ckpt")


@pytest.mark.parametrize("suffix", ["index", "data-00001-of-00002"])
def test_no_cut_or_changed_byte_gives_other_values(folder, suffix):
    def values():
        try:
            return [ts.train.load_variable(folder, n).tolist() for n in ("words", "global_step")]
        except ts.ValueError as error:
            return f"model.{suffix} is damaged" in str(error) and "damaged"

    file, expected = folder / f"model.{suffix}", values()
    whole = file.read_bytes()
    for place, byte in enumerate(whole):
        file.write_bytes(whole[:place])
        assert values() == "damaged"
        file.write_bytes(whole[:place] + bytes([byte ^ 0x81]) + whole[place + 1 :])
        assert values() in ("damaged", expected)  # Nothing reads the footer's padding.


def test_a_missing_part_is_noticed(folder):
    table = index.read_table((folder / "model.index").read_bytes())
    del table[next(key for key in table if key.startswith(b"\0parts"))]
    (folder / "model.index").write_bytes(index.table_bytes(table))
    with pytest.raises(ts.ValueError, match="'parts': some of its parts are missing"):
        ts.train.load_variable(folder, "parts")


def test_snappys_literals_and_copies():
    long = bytes(range(100))
    elements = [b"\x08abc", b"\x0d\x03", b"\x06\x0a\x00", b"\xf0\x63" + long, b"\x03\x70\0\0\0"]
    expected = b"abc" + b"abcabca" + b"ab" + long + b"a"
    assert uncompressed(varints(len(expected)) + b"".join(elements)) == expected
    with pytest.raises(ts.ValueError, match="repeats what it does not have"):
        uncompressed(b"\x04\x01\x01")


def test_an_index_may_be_compressed():
    def compressed(pairs):
        block = pairs + struct.pack("<2I", 0, 1)
        stored = bytes([len(block), 4 * (len(block) - 1)]) + block + b"\x01"
        return stored + struct.pack("<I", checksum([stored]))

    entries = compressed(b"\0\1\1kv")
    places = compressed(b"\0\1\2k" + varints(0, len(entries) - 5))
    footer = 2 * varints(len(entries), len(places) - 5)
    assert index.read_table(entries + places + footer.ljust(40, b"\0") + index.MAGIC) == {
        b"k": b"v"
    }
