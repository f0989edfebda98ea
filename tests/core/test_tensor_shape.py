import numpy as np
import pytest

import tensorstream_jax as ts
from tests.checks import assert_same, check_error, run

Shape = ts.TensorShape


@pytest.mark.parametrize(
    ("sizes", "rank", "known", "scalar", "text"),
    [
        ([2, 3], 2, True, False, "TensorShape([Dimension(2),Dimension(3)])"),
        ([None], 1, False, False, "TensorShape([Dimension()])"),
        ([], 0, True, True, "TensorShape([])"),
        (None, None, False, False, "?"),
    ],
)
def test_attributes(sizes, rank, known, scalar, text):
    shape = Shape(sizes)
    assert shape.shape == shape.value == sizes
    assert shape.rank == shape.ndims == rank
    assert shape.known == shape.fully_defined == known
    assert (shape.scalar, str(shape)) == (scalar, text)


def test_a_rank_alone():
    assert Shape(None, 2) == [None, None]


def test_indexing():
    shape = Shape([None, 3, 4])
    assert (shape[0], shape[-1], shape[1:], list(shape), len(shape)) == (
        None,
        4,
        [3, 4],
        [None, 3, 4],
        3,
    )
    assert Shape(None)[5] is None


def test_compatibility_and_merging():
    shape = Shape([None, 2])
    others = [3, 2], None, Shape([None, None]), [3, 3], [2]
    assert [shape.compatible_with(other) for other in others] == [True, True, True, False, False]
    assert shape.merge_with([3, None]) == [3, 2]
    assert Shape(None).merge_with(shape) == shape
    shape.assert_compatible_with([1, 2])
    with pytest.raises(ts.ValueError, match="differ"):
        shape.assert_compatible_with([1, 3])


def test_infer_shape():
    assert Shape.infer_shape([4, 1], [3]) == [4, 3]
    assert Shape.infer_shape([None, 2], [5, 2]) == [None, 2]
    assert Shape.infer_shape(None, [1]) is None


def test_reshape():
    assert Shape.reshape([1, 2, 3, 4], [2, -1]) == [[1, 2], [3, 4]]
    with pytest.raises(ts.ValueError, match="cannot reshape 3 elements"):
        Shape.reshape([1, 2, 3], [2, 2])


def test_a_known_shape_is_a_tensor_argument():
    assert_same(run(ts.ones(Shape([1, 2]))), np.float32([[1, 1]]))
    check_error(lambda: ts.convert_to_tensor(Shape([None])), match="not fully known")
