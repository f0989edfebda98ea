"""What an op definition consists of, and the table of all of them."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeAlias

import numpy as np
from jax import export

from tensorstream_jax import errors
from tensorstream_jax._core.dims import Dims, Size, element_count, show
from tensorstream_jax._core.dtypes import HALF, Types, as_dtype
from tensorstream_jax._core.literals import HostArray

P = ParamSpec("P")

# What a lowering takes and gives: a NumPy array if the value is known, else a JAX array.
Value: TypeAlias = Any

# Larger values are neither computed while compiling nor written into a program.
SMALL = 1024
_LARGEST_RANK = 32


def is_symbolic(value: Value) -> bool:
    """Whether this holds sizes that `jax.export` leaves open, which only an object array can."""
    objects = isinstance(value, np.ndarray) and value.dtype == object
    return objects and any(map(export.is_symbolic_dim, value.flat[:_LARGEST_RANK]))


class Spec(NamedTuple):
    """What is known of a tensor short of running it."""

    dtype: Types | None  # None: the op has no value.
    dims: Dims = None
    value: HostArray | None = None
    entries: tuple[Size, ...] | None = None  # Of a partly known integer scalar or vector.
    outputs: Outputs | None = None  # Of an op that has several.

    @property
    def rank(self) -> int | None:
        return None if self.dims is None else len(self.dims)

    def ints(self) -> tuple[int, ...] | None:
        """The elements as whole numbers, if all are known."""
        if self.value is None or self.value.dtype == object:
            return None
        return tuple(int(item) for item in self.value.flat)

    def int(self, what: str) -> Size:
        """The only element, if known."""
        if element_count(self.dims) not in (None, 1):
            raise errors.ValueError(f"{what} must be one number, not of shape {show(self.dims)}")
        return (self.ints() or (None,))[0]

    def sizes(self) -> Dims:
        """The elements as whole numbers, each None if unknown; None if even their count is."""
        if (known := self.ints()) is not None:
            return known
        count = element_count(self.dims)
        return self.entries or (None if count is None or count > SMALL else (None,) * count)


def constant_spec(value: HostArray) -> Spec:
    value.flags.writeable = False
    return Spec(as_dtype(value.dtype), value.shape, value)


class Outputs(NamedTuple):
    """The outputs of an op that has several. Their number may be unknown."""

    dtypes: Types | Sequence[Types | None] | None
    dims: Sequence[Dims] | None

    def at(self, index: int) -> Spec:
        if self.dims is not None and not 0 <= index < len(self.dims):
            raise errors.ValueError(f"there is no output {index} among {len(self.dims)}")
        dtypes = self.dtypes
        dtype = dtypes if dtypes is None or isinstance(dtypes, Types) else dtypes[index]
        return Spec(dtype, None if self.dims is None else self.dims[index])


class Lowering(Protocol):
    """What the compiler offers to the op that it is lowering."""

    xp: Any  # `numpy` while an op is computed on the host, else `jax.numpy`.
    dtype: Any  # The NumPy dtype of the (first) result.

    @property
    def tuned_for_cpu(self) -> bool:
        """Whether formulations that only pay on the CPU are welcome."""

    def product(self, multiply: Callable[..., Value], *operands: Value) -> Value:
        """`multiply(*operands, precision=...)` at the session's precision for products."""

    def key(self) -> Value:
        """This op's random key for this run."""

    def draw(self, sample: Callable[..., Value], shape: Any, dtype: Any, *numbers: float) -> Value:
        """`sample(key(), shape, dtype, *numbers)`, which makes each element of its own bits."""

    def check(self, ok: Value, error: Callable[..., Exception], *values: Value) -> None:
        """Unless the scalar `ok` is true, the run raises `error(*values)` and changes nothing."""

    def effect(self, action: Callable[..., object], *values: Value) -> None:
        """Call `action(*values)` with NumPy arrays, each time the op runs."""

    def on_host(self, function: Callable[..., Any], *values: Value) -> Any:
        """The array, or tuple of arrays, that a pure NumPy `function` gives. Ends a stage."""

    def known(self, value: Value) -> HostArray:
        """`value` now, for a shape that depends on it. Each new value compiles a new stage."""

    def room(self, needed: Value, held: int) -> int:
        """How many rows a growing buffer is to have. A compiled loop has enlarged it already."""

    def set_rows(self, variable: Value, indices: Value, rows: Value) -> Value:
        """`variable` with some rows replaced, in time proportional to them. Repeats must agree."""


class Kind(Enum):
    """How the compiler treats an op."""

    CONSTANT = auto()
    PLACEHOLDER = auto()
    VARIABLE = auto()
    PURE = auto()
    RANDOM = auto()  # Pure, given `Lowering.key`.
    # The first `writes` inputs are variables. The lowering gets their stored values and
    # returns a tuple of new ones, of which the first is also the op's value, if it has one.
    STATEFUL = auto()
    HOST = auto()  # The lowering is plain NumPy, and runs between compiled stages.
    BRANCH = auto()  # The lowering maps input 0 to which one of the other inputs to run.
    LOOP = auto()  # See `LoopLayout`.
    LOOP_ARGUMENT = auto()
    GRADIENT = auto()  # Inputs: `targets` tensors, `sources` tensors, then those held constant.
    RECOMPUTED = auto()  # Inputs: a bundle to pass on, then what its makers take from outside.


SOURCE_KINDS = (Kind.CONSTANT, Kind.PLACEHOLDER, Kind.VARIABLE)


class LoopLayout(NamedTuple):
    """The inputs of a loop, in order. It outputs the final carried values, then the stacked."""

    initial: Sequence[Any]  # The first values of what is carried from pass to pass.
    sequences: Sequence[Any]  # Each pass takes one row of each.
    arguments: Sequence[Any]  # The nodes that stand for the carried values and those rows.
    updated: Sequence[Any]  # The carried values after a pass.
    stacked: Sequence[Any]  # Values collected from every pass.
    condition: Sequence[Any]  # At most one: whether to make another pass.
    captured: Sequence[Any]  # What the body uses from outside the loop, variables aside.

    @classmethod
    def of(cls, inputs: Sequence[Any], counts: Sequence[int]) -> LoopLayout:
        ends = list(accumulate(counts))
        return cls(*(inputs[end - count : end] for end, count in zip(ends, counts)))


def first_dtype(x: Spec, *_: Spec, **__: Any) -> Types | None:
    return x.dtype


def first_shape(x: Spec, *_: Spec, **__: Any) -> Dims:
    return x.dims


@dataclass(frozen=True, eq=False)
class OpDef:
    """One op. Its rules take the inputs by position and the attrs by keyword.

    Attributes:
        name: The op's name in graph files.
        lower: `(Lowering, *values, **attrs)` to the result.
        dtype: `(*specs, **attrs)` to the result's dtype. Raises for dtypes that do not fit.
        shape: Likewise for the shape. It is asked while building and again, with exact shapes
            and the static inputs' values, before each lowering, which may thus trust its inputs.
        entries: Optionally, the result's `Spec.entries`.
        static: Inputs whose values decide a shape. The lowering gets them as NumPy arrays.
        differentiable: Inputs through which gradients flow; None means all but the static.
        multiple: The op has several outputs: the lowering gives a tuple, the shape rule a list
            or None, and the dtype rule a list or the one dtype of all.
        folds: The lowering works with `xp = numpy` too. Such ops are computed at once on
            small known values, and work on strings.
        approximates: With `xp = numpy` the lowering works, but may round otherwise than XLA.
        draws: Unless it draws integers, the lowering takes its key only by `Lowering.draw`.
        widens: Half precision reaches the lowering as float32, and the result is rounded once.
            For ops whose value or gradient is a sum, or takes several steps.
        is_product: The lowering calls `Lowering.product`. Mixed precision starts from these.
        narrows: Between products the op may work in bfloat16, as it sums little and magnifies
            no error.
        elementwise: Each element of the result is made of the inputs' elements at its place.
        packs: The op only arranges its inputs, so to know its value is to know theirs.
        selects: The op only picks elements of its first input, or one of its outputs.
        joins: For an op that takes any number of tensors after its static inputs: its result, as
            `(stacked, *static, **attrs)`, where the tensors are the rows of one array.
        has_effect: The lowering calls `Lowering.effect` or, on the host, is not pure.
        opaque: The lowering only passes values on or reads their shapes. It is handed strings
            and the like as they are.
        gathers_rows: `(**attrs)` to whether the op is `inputs[0][inputs[1]]`.
        takes_rows: Inputs that the lowering accepts as `Rows`.
        writes: See `Kind.STATEFUL`; None means all inputs but the last.
        reads_first: The written variables count as read before the op runs.
        overwrites: The written variables need not be initialised.
        slow_in_cpu_loops: XLA runs the op slower inside a loop on the CPU.
        aliases: Other names in graph files.
    """

    name: str
    lower: Callable[..., Value]
    kind: Kind = Kind.PURE
    dtype: Callable[..., Any] = first_dtype
    shape: Callable[..., Any] = first_shape
    entries: Callable[..., Dims] | None = None
    static: Container[int] = ()
    differentiable: Container[int] | None = None
    multiple: bool = False
    folds: bool = False
    approximates: bool = False
    draws: bool = False
    widens: bool = False
    is_product: bool = False
    narrows: bool = False
    elementwise: bool = False
    packs: bool = False
    selects: bool = False
    joins: Callable[..., Value] | None = None
    has_effect: bool = False
    opaque: bool = False
    gathers_rows: Callable[..., bool] | None = None
    takes_rows: Container[int] = ()
    writes: int | None = 0
    reads_first: bool = False
    overwrites: bool = False
    slow_in_cpu_loops: bool = False
    aliases: tuple[str, ...] = ()

    def __reduce_ex__(self, protocol: Any) -> Any:
        """An op of the table is copied by name."""
        return (
            (_named, (self.name,))
            if OPS.get(self.name) is self
            else super().__reduce_ex__(protocol)
        )

    def written(self, input_count: int) -> int:
        """How many leading inputs are variables that the op writes."""
        return input_count - 1 if self.writes is None else self.writes

    def passes_gradient(self, position: int) -> bool:
        if self.kind in (Kind.STATEFUL, Kind.HOST, Kind.RANDOM):
            return False
        if self.differentiable is None:
            return position not in self.static
        return position in self.differentiable

    def infer(self, inputs: Sequence[Spec], attrs: Mapping[str, Any]) -> Spec:
        """Apply the rules, and work out small integer results, which later shapes may need."""
        spec = self.result_spec(self.dtype(*inputs, **attrs), self.shape(*inputs, **attrs))
        count = element_count(spec.dims)
        if spec.dtype is None or not spec.dtype.is_integer or count is None or count > SMALL:
            return spec
        dtype = spec.dtype.as_numpy_dtype
        if self.folds and all(item.value is not None for item in inputs):
            try:
                value = self.lower_on_host(dtype, [item.value for item in inputs], attrs)
            except errors.TensorStreamError:
                return spec  # A failed check counts only if the op runs.
            return spec._replace(value=np.asarray(value, dtype))
        entries = self.entries and spec.rank in (0, 1) and self.entries(*inputs, **attrs)
        if not entries:
            return spec
        if None in entries:
            return spec._replace(entries=entries)
        return spec._replace(
            value=np.array(entries).astype(dtype).reshape((-1,) * (spec.rank or 0))
        )

    def result_spec(self, dtype: Any, dims: Any) -> Spec:
        """The spec for what the dtype and shape rules returned."""
        if not self.multiple:
            return Spec(dtype, dims)
        first = dtype if dtype is None or isinstance(dtype, Types) else next(iter(dtype), None)
        return Spec(first, outputs=Outputs(dtype, dims))

    def lower_on_host(self, dtype: Any, values: Sequence[Any], attrs: Mapping[str, Any]) -> Value:
        with np.errstate(all="ignore"):  # XLA is silent about overflow and NaN too.
            return self.lower(HostLowering(dtype), *values, **attrs)


class HostLowering:
    """The part of `Lowering` that ops use when all their inputs are NumPy arrays."""

    xp = np
    tuned_for_cpu = False

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype

    def product(self, multiply: Callable[..., Value], *operands: Value) -> Value:
        # NumPy's own loops are a hundred times slower than BLAS, which takes only full floats.
        if self.dtype.kind in "iu" and any(operand.size > SMALL for operand in operands):
            raise errors.NotImplementedError("a large product of integers is left to XLA")
        return multiply(*(x.astype("float32") if x.dtype.name in HALF else x for x in operands))

    def check(self, ok: Value, error: Callable[..., Exception], *values: Value) -> None:
        if not ok:
            raise error(*values)

    def on_host(self, function: Callable[..., Any], *values: Value) -> Any:
        return function(*values)

    def known(self, value: Value) -> HostArray:
        return np.asarray(value)

    def room(self, needed: Value, held: int) -> int:
        return max(held, int(needed))


OPS: dict[str, OpDef] = {}


def _named(name: str) -> OpDef:
    return OPS[name]


def _registering(make: Callable[P, OpDef]) -> Callable[P, OpDef]:
    def register(*args: P.args, **kwargs: P.kwargs) -> OpDef:
        op = make(*args, **kwargs)
        for spelling in (op.name, *op.aliases):
            if spelling in OPS:
                raise errors.ValueError(f"op {spelling!r} is defined twice")
            OPS[spelling] = op
        return op

    return register


define = _registering(OpDef)  # Takes the attributes of `OpDef`, and adds the op to `OPS`.


def no_lowering(*_: Any, **__: Any) -> Value:
    """For the kinds of op whose value the compiler itself supplies."""
    raise errors.ValueError("this op has no value outside the construct that it belongs to")
