import numpy as np
import pytest

from tensorstream_jax._ruby.decimals import shortest

RANDOM = np.random.default_rng(0)
POWERS = np.float32([2.0**n for n in range(-149, 128)] + [10.0**n for n in range(-45, 39)])
CASES = {
    "any bits": RANDOM.integers(2**32, size=50_000, dtype=np.uint32).view(np.float32),
    "short decimals": RANDOM.normal(size=20_000).round(3).astype(np.float32),
    "halves": np.arange(2**21, 2**21 + 500, 0.25, dtype=np.float32),
    "around powers": np.concatenate(
        [np.nextafter(POWERS, 0), POWERS, np.nextafter(POWERS, np.inf)]
    ),
    "few": np.float32([[0.0, -0.0, np.inf], [-np.inf, np.nan, 1.1]]).T,
    "half precision": np.float16([0.1, 65504, np.nan]),
}


@pytest.mark.parametrize("array", CASES.values(), ids=CASES)
def test_the_decimals_are_those_that_numpy_prints(array):
    assert list(map(repr, shortest(array).tolist())) == [repr(float(str(x))) for x in array.flat]
