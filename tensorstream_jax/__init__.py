"""The graph and session API of TensorStream and TensorFlow 1.x, compiled by JAX."""

import contextlib as _contextlib
import sys as _sys
import types as _types

from tensorstream_jax import eager, errors, image, layers, math, nn, summary, train
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.support import logger
from tensorstream_jax._core.tensor_shape import TensorShape
from tensorstream_jax._eager.decorator import function
from tensorstream_jax._eager.tape import GradientTape
from tensorstream_jax._formats.freezing.freezer import Freezer
from tensorstream_jax._formats.graphml import Graphml
from tensorstream_jax._formats.tensorflow.files import Pbtext, Protobuf
from tensorstream_jax._formats.yaml_graph.loader import YamlLoader
from tensorstream_jax._formats.yaml_graph.serializer import Yaml
from tensorstream_jax._graph.build import convert_to_tensor
from tensorstream_jax._graph.defaults import (
    add_to_collection,
    colocate_with,
    control_dependencies,
    device,
    disable_eager_execution,
    enable_eager_execution,
    executing_eagerly,
    get_collection,
    get_default_graph,
    global_variables,
    graph,
    name_scope,
    reset_default_graph,
    set_random_seed,
    trainable_variables,
)
from tensorstream_jax._graph.graph import Graph, GraphKeys
from tensorstream_jax._graph.nodes import Constant, Operation, Placeholder
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._graph.variable import Initializer, Variable
from tensorstream_jax._graph.variable_scope import (
    VariableScope,
    get_variable,
    get_variable_scope,
    variable_scope,
)
from tensorstream_jax._interop.from_jax import from_jax
from tensorstream_jax._interop.to_jax import to_jax
from tensorstream_jax._ops.array.casting import cast
from tensorstream_jax._ops.array.filling import (
    eye,
    fill,
    linspace,
    one_hot,
    ones,
    ones_like,
    range,
    zeros,
    zeros_like,
)
from tensorstream_jax._ops.array.gathering import gather, gather_nd, invert_permutation, where
from tensorstream_jax._ops.array.indexing import index
from tensorstream_jax._ops.array.joining import concat, pack, split, stack, unpack, unstack
from tensorstream_jax._ops.array.measuring import (
    broadcast_gradient_args,
    rank,
    reduced_shape,
    shape,
    shape_n,
    size,
)
from tensorstream_jax._ops.array.partitioning import dynamic_partition, dynamic_stitch, setdiff1d
from tensorstream_jax._ops.array.reshaping import (
    expand_dims,
    pad,
    reshape,
    reverse,
    squeeze,
    tile,
    transpose,
)
from tensorstream_jax._ops.array.scattering import scatter_add, scatter_update, unsorted_segment_sum
from tensorstream_jax._ops.array.slicing import slice, strided_slice
from tensorstream_jax._ops.common.arguments import (
    apply_data_type_coercion,
    check_allowed_types,
    check_data_types,
    check_if_dense,
    fp_type,
    int_type,
    shape_eval,
)
from tensorstream_jax._ops.control.branching import case, cond
from tensorstream_jax._ops.control.debugging import (
    add_check_numerics_ops,
    assert_equal,
    check_numerics,
    print,
)
from tensorstream_jax._ops.control.differentiation import gradients
from tensorstream_jax._ops.control.looping import scan, while_loop
from tensorstream_jax._ops.control.plumbing import group, identity, no_op, stop_gradient
from tensorstream_jax._ops.math.binary import (
    add,
    add_n,
    div,
    equal,
    floor_div,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_or,
    max,
    maximum,
    min,
    minimum,
    mod,
    mul,
    multiply,
    not_equal,
    pow,
    squared_difference,
    sub,
    subtract,
)
from tensorstream_jax._ops.math.contractions import einsum, tensordot
from tensorstream_jax._ops.math.linalg import mat_mul, matmul
from tensorstream_jax._ops.math.norms import clip_by_global_norm, clip_by_norm, clip_by_value, norm
from tensorstream_jax._ops.math.ranking import argmax, argmin, top_k
from tensorstream_jax._ops.math.reductions import (
    cumprod,
    cumsum,
    prod,
    reduce,
    reduce_all,
    reduce_any,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
    sum,
)
from tensorstream_jax._ops.math.statistics import reduce_logsumexp
from tensorstream_jax._ops.math.unary import (
    abs,
    acos,
    asin,
    atan,
    ceil,
    cos,
    erf,
    exp,
    floor,
    is_finite,
    is_nan,
    log,
    log1p,
    logical_not,
    negate,
    negative,
    reciprocal,
    round,
    rsqrt,
    sec,
    sigmoid,
    sign,
    sin,
    sqrt,
    square,
    tan,
    tanh,
)
from tensorstream_jax._ops.random import (
    multinomial,
    random_normal,
    random_shuffle,
    random_uniform,
    truncated_normal,
)
from tensorstream_jax._ops.state.initializers import (
    constant_initializer,
    glorot_uniform_initializer,
    ones_initializer,
    random_normal_initializer,
    random_uniform_initializer,
    truncated_normal_initializer,
    zeros_initializer,
)
from tensorstream_jax._ops.state.sources import constant, placeholder, placeholder_with_default
from tensorstream_jax._ops.state.variables import (
    assign,
    assign_add,
    assign_sub,
    global_variables_initializer,
    variable,
    variables_initializer,
)
from tensorstream_jax._runtime.devices.lookup import Device, list_local_devices
from tensorstream_jax._runtime.session import ReportTool, Session, session
from tensorstream_jax._version import __version__
from tensorstream_jax.errors import (
    FailedPreconditionError,
    ImportError,
    InvalidArgumentError,
    KeyError,
    NotImplementedError,
    OSError,
    ResourceExhaustedError,
    TensorStreamError,
    TypeError,
    ValueError,
)

bfloat16 = Types.bfloat16
float16 = Types.float16
float32 = Types.float32
float64 = Types.float64
int8 = Types.int8
int16 = Types.int16
int32 = Types.int32
int64 = Types.int64
uint8 = Types.uint8
uint16 = Types.uint16
uint32 = Types.uint32
uint64 = Types.uint64
boolean = Types.boolean
string = Types.string

# The names of the gem's Ruby modules.
NN, Maths, Images, Layers, Train, Trainer = nn, math, image, layers, train, train


def version() -> str:
    """The package's version."""
    return __version__


def program() -> _contextlib.AbstractContextManager[_types.ModuleType]:
    """A block that binds this module, like the gem's `TensorStream.program`."""
    return _contextlib.nullcontext(_sys.modules[__name__])


def __v_scope_name() -> str:
    """The names of the open variable scopes, joined by `/`."""
    return get_variable_scope().name


__all__ = [
    "NN",
    "Constant",
    "Device",
    "FailedPreconditionError",
    "Freezer",
    "GradientTape",
    "Graph",
    "GraphKeys",
    "Graphml",
    "Images",
    "ImportError",
    "Initializer",
    "InvalidArgumentError",
    "KeyError",
    "Layers",
    "Maths",
    "NotImplementedError",
    "OSError",
    "Operation",
    "Pbtext",
    "Placeholder",
    "Protobuf",
    "ReportTool",
    "ResourceExhaustedError",
    "Session",
    "Tensor",
    "TensorShape",
    "TensorStreamError",
    "Train",
    "Trainer",
    "TypeError",
    "Types",
    "ValueError",
    "Variable",
    "VariableScope",
    "Yaml",
    "YamlLoader",
    "__v_scope_name",
    "__version__",
    "abs",
    "acos",
    "add",
    "add_check_numerics_ops",
    "add_n",
    "add_to_collection",
    "apply_data_type_coercion",
    "argmax",
    "argmin",
    "asin",
    "assert_equal",
    "assign",
    "assign_add",
    "assign_sub",
    "atan",
    "bfloat16",
    "boolean",
    "broadcast_gradient_args",
    "case",
    "cast",
    "ceil",
    "check_allowed_types",
    "check_data_types",
    "check_if_dense",
    "check_numerics",
    "clip_by_global_norm",
    "clip_by_norm",
    "clip_by_value",
    "colocate_with",
    "concat",
    "cond",
    "constant",
    "constant_initializer",
    "control_dependencies",
    "convert_to_tensor",
    "cos",
    "cumprod",
    "cumsum",
    "device",
    "disable_eager_execution",
    "div",
    "dynamic_partition",
    "dynamic_stitch",
    "eager",
    "einsum",
    "enable_eager_execution",
    "equal",
    "erf",
    "errors",
    "executing_eagerly",
    "exp",
    "expand_dims",
    "eye",
    "fill",
    "float16",
    "float32",
    "float64",
    "floor",
    "floor_div",
    "fp_type",
    "from_jax",
    "function",
    "gather",
    "gather_nd",
    "get_collection",
    "get_default_graph",
    "get_variable",
    "get_variable_scope",
    "global_variables",
    "global_variables_initializer",
    "glorot_uniform_initializer",
    "gradients",
    "graph",
    "greater",
    "greater_equal",
    "group",
    "identity",
    "image",
    "index",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_type",
    "invert_permutation",
    "is_finite",
    "is_nan",
    "layers",
    "less",
    "less_equal",
    "linspace",
    "list_local_devices",
    "log",
    "log1p",
    "logger",
    "logical_and",
    "logical_not",
    "logical_or",
    "mat_mul",
    "math",
    "matmul",
    "max",
    "maximum",
    "min",
    "minimum",
    "mod",
    "mul",
    "multinomial",
    "multiply",
    "name_scope",
    "negate",
    "negative",
    "nn",
    "no_op",
    "norm",
    "not_equal",
    "one_hot",
    "ones",
    "ones_initializer",
    "ones_like",
    "pack",
    "pad",
    "placeholder",
    "placeholder_with_default",
    "pow",
    "print",
    "prod",
    "program",
    "random_normal",
    "random_normal_initializer",
    "random_shuffle",
    "random_uniform",
    "random_uniform_initializer",
    "range",
    "rank",
    "reciprocal",
    "reduce",
    "reduce_all",
    "reduce_any",
    "reduce_logsumexp",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "reduced_shape",
    "reset_default_graph",
    "reshape",
    "reverse",
    "round",
    "rsqrt",
    "scan",
    "scatter_add",
    "scatter_update",
    "sec",
    "session",
    "set_random_seed",
    "setdiff1d",
    "shape",
    "shape_eval",
    "shape_n",
    "sigmoid",
    "sign",
    "sin",
    "size",
    "slice",
    "split",
    "sqrt",
    "square",
    "squared_difference",
    "squeeze",
    "stack",
    "stop_gradient",
    "strided_slice",
    "string",
    "sub",
    "subtract",
    "sum",
    "summary",
    "tan",
    "tanh",
    "tensordot",
    "tile",
    "to_jax",
    "top_k",
    "train",
    "trainable_variables",
    "transpose",
    "truncated_normal",
    "truncated_normal_initializer",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unpack",
    "unsorted_segment_sum",
    "unstack",
    "variable",
    "variable_scope",
    "variables_initializer",
    "version",
    "where",
    "while_loop",
    "zeros",
    "zeros_initializer",
    "zeros_like",
]
