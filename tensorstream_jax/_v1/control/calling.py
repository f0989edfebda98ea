"""Python functions as ops."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import Types, as_dtype
from tensorstream_jax._ops.common.rules import all_encoded
from tensorstream_jax._ops.control import calling
from tensorstream_jax._ops.control.loop_values import require_callables
from tensorstream_jax._v1.core.calls import Function, op
from tensorstream_jax._v1.core.errors import from_users_code

__all__ = ["numpy_function", "py_func"]


@op("PyFunc")
def py_func(func: Any, inp: Any, Tout: Any, stateful: bool = True, name: Any = None) -> Any:
    require_callables(func=func)
    dtypes = list(map(as_dtype, Tout if isinstance(Tout, list | tuple) else [Tout]))
    return calling.py_func(functools.partial(_call, func, dtypes), inp, Tout)


def numpy_function(
    func: Any = None, inp: Any = None, Tout: Any = None, stateful: bool = True, name: Any = None
) -> Any:
    if Tout is None:
        raise errors.ValueError("numpy_function needs Tout, the dtypes of the results")
    if func is None:
        return lambda function: numpy_function(function, inp, Tout, stateful, name)
    if inp is None:
        return functools.wraps(func)(lambda *inputs: py_func(func, inputs, Tout, stateful, name))
    return py_func(func, inp, Tout, stateful, name)


def _call(func: Function, dtypes: Sequence[Types], *values: Any) -> Any:
    try:
        returned = func(*(all_encoded(value) if _is_text(value) else value for value in values))
    except Exception as error:  # A user's function may raise anything.
        raise from_users_code(error, "the function") from error
    if not dtypes:
        return None
    results = list(returned) if isinstance(returned, list | tuple) else [returned]
    if returned is None or len(results) != len(dtypes):
        count = 0 if returned is None else len(results)
        raise errors.InvalidArgumentError(f"the function gave {count} values, not {len(dtypes)}")
    for result, dtype in zip(results, dtypes):
        found = Types.string if _is_text(result) else np.asarray(result).dtype
        if as_dtype(found) != dtype:
            raise errors.InvalidArgumentError(f"the function gave {found}, but Tout says {dtype}")
    return results if len(results) > 1 else results[0]


def _is_text(value: Any) -> bool:
    return np.asarray(value).dtype.kind in "OSU"
