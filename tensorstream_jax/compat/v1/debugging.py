"""Assertions and checks of values."""

from tensorstream_jax._v1.control.checks import (
    Assert as Assert,
    assert_all_finite as assert_all_finite,
    assert_equal as assert_equal,
    assert_greater as assert_greater,
    assert_greater_equal as assert_greater_equal,
    assert_integer as assert_integer,
    assert_less as assert_less,
    assert_less_equal as assert_less_equal,
    assert_near as assert_near,
    assert_negative as assert_negative,
    assert_non_negative as assert_non_negative,
    assert_non_positive as assert_non_positive,
    assert_none_equal as assert_none_equal,
    assert_positive as assert_positive,
    assert_rank as assert_rank,
    assert_rank_at_least as assert_rank_at_least,
    assert_type as assert_type,
    check_numerics as check_numerics,
)
from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.ops.elementwise import (
    is_finite as is_finite,
    is_inf as is_inf,
    is_nan as is_nan,
)

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _refusal(__name__)
