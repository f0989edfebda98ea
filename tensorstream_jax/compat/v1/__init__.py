"""TensorFlow 1's API: `import tensorstream_jax.compat.v1 as tf`.

TensorFlow's own `compat.v1` is the specification of each name. Tensors of this namespace and of
`tensorstream_jax` mix in one graph.
"""

from tensorstream_jax._v1.control.branching import *
from tensorstream_jax._v1.control.calling import *
from tensorstream_jax._v1.control.checks import *
from tensorstream_jax._v1.control.looping import *
from tensorstream_jax._v1.control.printing import *
from tensorstream_jax._v1.control.tensor_array import *
from tensorstream_jax._v1.core.dtypes import *
from tensorstream_jax._v1.core.errors import OpError as OpError
from tensorstream_jax._v1.core.graphs import *
from tensorstream_jax._v1.core.missing import refusal as _refusal
from tensorstream_jax._v1.core.shapes import *
from tensorstream_jax._v1.core.tensors import *
from tensorstream_jax._v1.data.specs import *
from tensorstream_jax._v1.graph_defs.importing import *
from tensorstream_jax._v1.graph_defs.messages import *
from tensorstream_jax._v1.ops.casting import *
from tensorstream_jax._v1.ops.counting import *
from tensorstream_jax._v1.ops.elementwise import *
from tensorstream_jax._v1.ops.filling import *
from tensorstream_jax._v1.ops.gradients import *
from tensorstream_jax._v1.ops.initializers import *
from tensorstream_jax._v1.ops.joining import *
from tensorstream_jax._v1.ops.linalg import *
from tensorstream_jax._v1.ops.norms import *
from tensorstream_jax._v1.ops.older import *
from tensorstream_jax._v1.ops.ordering import *
from tensorstream_jax._v1.ops.permuting import *
from tensorstream_jax._v1.ops.random import *
from tensorstream_jax._v1.ops.reductions import *
from tensorstream_jax._v1.ops.reshaping import *
from tensorstream_jax._v1.ops.scattering import *
from tensorstream_jax._v1.ops.selecting import *
from tensorstream_jax._v1.ops.sources import *
from tensorstream_jax._v1.state.config import *
from tensorstream_jax._v1.state.eager import *
from tensorstream_jax._v1.state.scopes import *
from tensorstream_jax._v1.state.session import *
from tensorstream_jax._v1.state.variables import *
from tensorstream_jax._v1.train.summaries import (
    HistogramProto as HistogramProto,
    Summary as Summary,
)
from tensorstream_jax._v1.utilities.logs import get_logger as get_logger
from tensorstream_jax._v1.utilities.reading import *
from tensorstream_jax.compat.v1 import (
    compat as compat,
    data as data,
    debugging as debugging,
    dtypes as dtypes,
    errors as errors,
    gfile as gfile,
    graph_util as graph_util,
    image as image,
    initializers as initializers,
    io as io,
    layers as layers,
    linalg as linalg,
    logging as logging,
    losses as losses,
    math as math,
    metrics as metrics,
    nest as nest,
    nn as nn,
    random as random,
    summary as summary,
    test as test,
    train as train,
)

__version__ = VERSION = "1.15.0"  # TensorFlow 1's last, for programs that ask which API this is.

_DEFERRED = ["app", "flags"]  # Importing Abseil takes time, and changes Python's logging.
__all__ = [name for name in dir() if not name.startswith("_")] + _DEFERRED
__getattr__ = _refusal(__name__, _DEFERRED)
