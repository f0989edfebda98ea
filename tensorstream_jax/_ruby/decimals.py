"""Narrow floats as the doubles that Ruby prints shortly: 1.1, and not 1.100000023841858."""

import math

import numpy as np
import orjson

from tensorstream_jax._core.literals import HostArray

_FEW = 100  # Elements, for which text is faster than NumPy's calls.
_EXACT_POWERS = 22  # Of ten, in a double.


def _scale(exponent_bits: int) -> float:
    """The largest power of ten whose reciprocal exceeds the gap between such floats."""
    places = -math.floor((exponent_bits - 150) * math.log10(2)) - 1
    if not exponent_bits:
        return 1  # For zero.
    return float(10**places) if 0 <= places < _EXACT_POWERS else math.nan


_SCALES = np.array([_scale(bits) for bits in range(256)] * 2)  # By the sign and the exponent.


def shortest(array: HostArray) -> HostArray:
    """For each element, the double nearest to the shortest decimal that rounds to it."""
    flat = np.ravel(array)
    if flat.dtype == np.float32:
        return _by_text(flat) if flat.size <= _FEW else _by_rounding(flat)
    return (flat.astype(str) if flat.dtype == np.float16 else flat).astype(np.float64)


def _by_text(flat: HostArray) -> HostArray:
    text = orjson.dumps(flat, option=orjson.OPT_SERIALIZE_NUMPY)
    doubles = np.array(orjson.loads(text), np.float64)
    return np.where(np.isfinite(flat), doubles, flat) if b"null" in text else doubles


@np.errstate(invalid="ignore")
def _by_rounding(flat: HostArray) -> HostArray:
    """At most one decimal at a float's scale rounds to it. If none does, one more place will do."""
    scales = _SCALES.take(flat.view(np.uint32) >> 23)
    exact = flat.astype(np.float64)
    scales *= 1.0 + 9.0 * ((np.rint(exact * scales) / scales).astype(np.float32) != flat)
    doubles: HostArray = np.rint(exact * scales) / scales
    if (missed := doubles.astype(np.float32) != flat).any():
        doubles[missed] = _by_text(flat[missed])
    return doubles
