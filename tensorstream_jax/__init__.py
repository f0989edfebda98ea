"""The graph and session API of TensorStream and TensorFlow 1.x, compiled by JAX."""

import contextlib as _contextlib
import sys as _sys
import types as _types

from tensorstream_jax import (
    eager as eager,
    errors as errors,
    image as image,
    layers as layers,
    math as math,
    metrics as metrics,
    nn as nn,
    summary as summary,
    train as train,
)
from tensorstream_jax._core.dtypes import Types as Types
from tensorstream_jax._core.support import logger as logger
from tensorstream_jax._core.tensor_shape import TensorShape as TensorShape
from tensorstream_jax._eager.decorator import function as function
from tensorstream_jax._eager.tape import GradientTape as GradientTape
from tensorstream_jax._formats.freezing.freezer import Freezer as Freezer
from tensorstream_jax._formats.graphml import Graphml as Graphml
from tensorstream_jax._formats.tensorflow.files import Pbtext as Pbtext, Protobuf as Protobuf
from tensorstream_jax._formats.yaml_graph.loader import YamlLoader as YamlLoader
from tensorstream_jax._formats.yaml_graph.serializer import Yaml as Yaml
from tensorstream_jax._graph.build import convert_to_tensor as convert_to_tensor
from tensorstream_jax._graph.defaults import (
    add_to_collection as add_to_collection,
    colocate_with as colocate_with,
    control_dependencies as control_dependencies,
    device as device,
    disable_eager_execution as disable_eager_execution,
    enable_eager_execution as enable_eager_execution,
    executing_eagerly as executing_eagerly,
    get_collection as get_collection,
    get_default_graph as get_default_graph,
    global_variables as global_variables,
    graph as graph,
    name_scope as name_scope,
    reset_default_graph as reset_default_graph,
    set_random_seed as set_random_seed,
    trainable_variables as trainable_variables,
)
from tensorstream_jax._graph.graph import Graph as Graph, GraphKeys as GraphKeys
from tensorstream_jax._graph.local_variables import (
    local_variables as local_variables,
    local_variables_initializer as local_variables_initializer,
)
from tensorstream_jax._graph.nodes import (
    Constant as Constant,
    Operation as Operation,
    Placeholder as Placeholder,
)
from tensorstream_jax._graph.tensor import Tensor as Tensor
from tensorstream_jax._graph.variable import Initializer as Initializer, Variable as Variable
from tensorstream_jax._graph.variable_scope import (
    VariableScope as VariableScope,
    get_variable as get_variable,
    get_variable_scope as get_variable_scope,
    variable_scope as variable_scope,
)
from tensorstream_jax._interop.from_jax import from_jax as from_jax
from tensorstream_jax._interop.to_jax import to_jax as to_jax
from tensorstream_jax._ops.array.casting import cast as cast
from tensorstream_jax._ops.array.filling import (
    eye as eye,
    fill as fill,
    linspace as linspace,
    one_hot as one_hot,
    ones as ones,
    ones_like as ones_like,
    range as range,
    zeros as zeros,
    zeros_like as zeros_like,
)
from tensorstream_jax._ops.array.gathering import (
    gather as gather,
    gather_nd as gather_nd,
    invert_permutation as invert_permutation,
    where as where,
)
from tensorstream_jax._ops.array.indexing import index as index
from tensorstream_jax._ops.array.joining import (
    concat as concat,
    pack as pack,
    split as split,
    stack as stack,
    unpack as unpack,
    unstack as unstack,
)
from tensorstream_jax._ops.array.measuring import (
    broadcast_gradient_args as broadcast_gradient_args,
    rank as rank,
    reduced_shape as reduced_shape,
    shape as shape,
    shape_n as shape_n,
    size as size,
)
from tensorstream_jax._ops.array.partitioning import (
    dynamic_partition as dynamic_partition,
    dynamic_stitch as dynamic_stitch,
    setdiff1d as setdiff1d,
    unique as unique,
)
from tensorstream_jax._ops.array.reshaping import (
    broadcast_to as broadcast_to,
    expand_dims as expand_dims,
    pad as pad,
    reshape as reshape,
    reverse as reverse,
    squeeze as squeeze,
    tile as tile,
    transpose as transpose,
)
from tensorstream_jax._ops.array.scattering import (
    scatter_add as scatter_add,
    scatter_nd as scatter_nd,
    scatter_update as scatter_update,
    unsorted_segment_sum as unsorted_segment_sum,
)
from tensorstream_jax._ops.array.slicing import slice as slice, strided_slice as strided_slice
from tensorstream_jax._ops.common.arguments import (
    apply_data_type_coercion as apply_data_type_coercion,
    check_allowed_types as check_allowed_types,
    check_data_types as check_data_types,
    check_if_dense as check_if_dense,
    fp_type as fp_type,
    int_type as int_type,
    shape_eval as shape_eval,
)
from tensorstream_jax._ops.control.branching import case as case, cond as cond
from tensorstream_jax._ops.control.calling import py_func as py_func
from tensorstream_jax._ops.control.debugging import (
    add_check_numerics_ops as add_check_numerics_ops,
    assert_equal as assert_equal,
    check_numerics as check_numerics,
    print as print,
)
from tensorstream_jax._ops.control.differentiation import gradients as gradients
from tensorstream_jax._ops.control.looping import while_loop as while_loop
from tensorstream_jax._ops.control.plumbing import (
    group as group,
    identity as identity,
    no_op as no_op,
    stop_gradient as stop_gradient,
)
from tensorstream_jax._ops.control.recomputing import recompute_grad as recompute_grad
from tensorstream_jax._ops.control.scanning import map_fn as map_fn, scan as scan
from tensorstream_jax._ops.control.tensor_array import TensorArray as TensorArray
from tensorstream_jax._ops.math.binary import (
    add as add,
    add_n as add_n,
    div as div,
    equal as equal,
    floor_div as floor_div,
    greater as greater,
    greater_equal as greater_equal,
    less as less,
    less_equal as less_equal,
    logical_and as logical_and,
    logical_or as logical_or,
    max as max,
    maximum as maximum,
    min as min,
    minimum as minimum,
    mod as mod,
    mul as mul,
    multiply as multiply,
    not_equal as not_equal,
    pow as pow,
    squared_difference as squared_difference,
    sub as sub,
    subtract as subtract,
)
from tensorstream_jax._ops.math.confusion import confusion_matrix as confusion_matrix
from tensorstream_jax._ops.math.contractions import einsum as einsum, tensordot as tensordot
from tensorstream_jax._ops.math.factors import (
    cholesky as cholesky,
    matrix_determinant as matrix_determinant,
    matrix_inverse as matrix_inverse,
    matrix_solve as matrix_solve,
    matrix_triangular_solve as matrix_triangular_solve,
    qr as qr,
    self_adjoint_eig as self_adjoint_eig,
    svd as svd,
)
from tensorstream_jax._ops.math.linalg import mat_mul as mat_mul, matmul as matmul
from tensorstream_jax._ops.math.masking import (
    band_part as band_part,
    boolean_mask as boolean_mask,
    matrix_band_part as matrix_band_part,
    sequence_mask as sequence_mask,
)
from tensorstream_jax._ops.math.norms import (
    clip_by_global_norm as clip_by_global_norm,
    clip_by_norm as clip_by_norm,
    clip_by_value as clip_by_value,
    global_norm as global_norm,
    norm as norm,
)
from tensorstream_jax._ops.math.ranking import argmax as argmax, argmin as argmin, top_k as top_k
from tensorstream_jax._ops.math.reductions import (
    cumprod as cumprod,
    cumsum as cumsum,
    prod as prod,
    reduce as reduce,
    reduce_all as reduce_all,
    reduce_any as reduce_any,
    reduce_max as reduce_max,
    reduce_mean as reduce_mean,
    reduce_min as reduce_min,
    reduce_prod as reduce_prod,
    reduce_sum as reduce_sum,
    sum as sum,
)
from tensorstream_jax._ops.math.sorting import argsort as argsort, sort as sort
from tensorstream_jax._ops.math.special import (
    acosh as acosh,
    asinh as asinh,
    atan2 as atan2,
    atanh as atanh,
    cosh as cosh,
    digamma as digamma,
    erfc as erfc,
    expm1 as expm1,
    lgamma as lgamma,
    sinh as sinh,
)
from tensorstream_jax._ops.math.statistics import reduce_logsumexp as reduce_logsumexp
from tensorstream_jax._ops.math.unary import (
    abs as abs,
    acos as acos,
    asin as asin,
    atan as atan,
    ceil as ceil,
    cos as cos,
    erf as erf,
    exp as exp,
    floor as floor,
    is_finite as is_finite,
    is_inf as is_inf,
    is_nan as is_nan,
    log as log,
    log1p as log1p,
    logical_not as logical_not,
    negate as negate,
    negative as negative,
    reciprocal as reciprocal,
    round as round,
    rsqrt as rsqrt,
    sec as sec,
    sigmoid as sigmoid,
    sign as sign,
    sin as sin,
    sqrt as sqrt,
    square as square,
    tan as tan,
    tanh as tanh,
)
from tensorstream_jax._ops.random import (
    multinomial as multinomial,
    random_normal as random_normal,
    random_shuffle as random_shuffle,
    random_uniform as random_uniform,
    truncated_normal as truncated_normal,
)
from tensorstream_jax._ops.state.initializers import (
    constant_initializer as constant_initializer,
    glorot_uniform_initializer as glorot_uniform_initializer,
    he_normal_initializer as he_normal_initializer,
    he_uniform_initializer as he_uniform_initializer,
    ones_initializer as ones_initializer,
    orthogonal_initializer as orthogonal_initializer,
    random_normal_initializer as random_normal_initializer,
    random_uniform_initializer as random_uniform_initializer,
    truncated_normal_initializer as truncated_normal_initializer,
    variance_scaling_initializer as variance_scaling_initializer,
    zeros_initializer as zeros_initializer,
)
from tensorstream_jax._ops.state.readiness import (
    report_uninitialized_variables as report_uninitialized_variables,
)
from tensorstream_jax._ops.state.sources import (
    constant as constant,
    placeholder as placeholder,
    placeholder_with_default as placeholder_with_default,
)
from tensorstream_jax._ops.state.variables import (
    assign as assign,
    assign_add as assign_add,
    assign_sub as assign_sub,
    global_variables_initializer as global_variables_initializer,
    variable as variable,
    variables_initializer as variables_initializer,
)
from tensorstream_jax._runtime.compilation.log import Compilation, CompilationReport
from tensorstream_jax._runtime.devices.lookup import (
    Device as Device,
    list_local_devices as list_local_devices,
)
from tensorstream_jax._runtime.session import (
    ReportTool as ReportTool,
    Session as Session,
    session as session,
)
from tensorstream_jax._version import __version__ as __version__
from tensorstream_jax.errors import (
    FailedPreconditionError as FailedPreconditionError,
    ImportError as ImportError,
    InvalidArgumentError as InvalidArgumentError,
    KeyError as KeyError,
    NotImplementedError as NotImplementedError,
    OSError as OSError,
    ResourceExhaustedError as ResourceExhaustedError,
    TensorStreamError as TensorStreamError,
    TypeError as TypeError,
    ValueError as ValueError,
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


__all__ = ["Compilation", "CompilationReport", "__v_scope_name", "__version__"]
__all__ += [name for name in dir() if not name.startswith("_")]
