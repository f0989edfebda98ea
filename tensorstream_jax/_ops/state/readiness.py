"""Asking which variables have a value yet."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import define
from tensorstream_jax._graph.build import apply, composite, convert_to_tensor
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Variable, as_variable, variables_of
from tensorstream_jax._ops.common.options import listed
from tensorstream_jax._ops.common.rules import always
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.masking import boolean_mask
from tensorstream_jax._ops.math.unary import logical_not

# To read the variable would fail the run. So the op takes it as an assignment does, which is
# handed `None` for one without a value, but is pure and so stores nothing.
define(
    "is_variable_initialized",
    lambda ctx, stored: np.array(stored is not None),
    dtype=always(Types.boolean),
    shape=always(()),
    differentiable=(),
    opaque=True,
    writes=1,
    overwrites=True,
)


def report_uninitialized_variables(
    var_list: Iterable[Variable] | None = None, name: str | None = "report_uninitialized_variables"
) -> Tensor:
    """A string vector with the names of those variables that have no value when it is run.

    `var_list` defaults to all variables that exist now.
    """
    if var_list is None:
        var_list = variables_of(Graph.get_default_graph()).values()
    variables = [as_variable(item) for item in listed(var_list, "var_list")]
    with composite(name, *variables):
        names = np.array([variable.name for variable in variables], object)
        flags: Any = [apply("is_variable_initialized", variable) for variable in variables]
        missing = boolean_mask(names, logical_not(convert_to_tensor(flags, Types.boolean)))
    return identity(missing, name)
