"""Drawing a few classes to stand for many."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from tensorstream_jax import errors
from tensorstream_jax._core import dims as shapes
from tensorstream_jax._core.dims import Dims, show
from tensorstream_jax._core.dtypes import Types
from tensorstream_jax._core.registry import Kind, Lowering, Spec, Value, define
from tensorstream_jax._graph.build import apply, integers, outputs_of
from tensorstream_jax._graph.tensor import Tensor
from tensorstream_jax._ops.common.options import optional_whole, whole
from tensorstream_jax._ops.common.rules import check_range, integer


class Sampler(Protocol):
    def __call__(
        self,
        true_classes: Any,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int | None = None,
        name: str | None = None,
    ) -> list[Tensor]: ...


class _Search(NamedTuple):
    """How far the drawing of distinct classes has come."""

    chosen: Value  # In the order of their first draws; -1 where there is none yet.
    found: Value
    tries: Value  # The draws that this took, repeats included.


def _distinct(draw: Callable[[Value, int], Value], count: int) -> _Search:
    """What drawing one class at a time would give, computed a round of draws at a time."""

    def one_round(search: _Search) -> _Search:
        draws = draw(search.tries, 2 * count)
        pool = jnp.concatenate([search.chosen, draws])
        ordered, places = jax.lax.sort_key_val(pool, jnp.arange(pool.size))
        is_first = jnp.zeros(pool.size, bool).at[places].set(jnp.diff(ordered, prepend=-1) > 0)
        is_new = is_first[count:]
        found_before = search.found + is_new.cumsum() - is_new
        chosen = search.chosen.at[jnp.where(is_new, found_before, count)].set(draws, mode="drop")
        tries = search.tries + (found_before < count).sum()
        return _Search(chosen, search.found + is_new.sum(), tries)

    start = _Search(np.full(count, -1), np.int64(0), np.int64(0))
    return jax.lax.while_loop(lambda search: search.found < count, one_round, start)


def _shapes(
    classes: Spec, num_true: int, num_sampled: int, unique: bool, range_max: int, **_: Any
) -> list[Dims]:
    if min(num_true, num_sampled, range_max) < 1 or (unique and num_sampled > range_max):
        kind = "distinct classes" if unique else "classes"
        raise errors.ValueError(f"cannot draw {num_sampled} {kind} out of {range_max}")
    if not shapes.compatible(classes.dims, (None, num_true)):
        raise errors.ValueError(
            f"the true classes need shape [batch, num_true], which is {num_true}, "
            f"not {show(classes.dims)}"
        )
    return [(num_sampled,), shapes.merge(classes.dims, (None, num_true)), (num_sampled,)]


def _sampler(
    op: str,
    doc: str,
    quantile: Callable[[Value, int], Value],
    probability: Callable[[Value, int], Value],
) -> Sampler:
    """Both functions are also given the number of classes."""

    def lower(
        ctx: Lowering, classes: Value, num_sampled: int, unique: bool, range_max: int, **_: Any
    ) -> Value:
        def draw(earlier: Value, count: int) -> Value:
            shares = jax.random.uniform(jax.random.fold_in(ctx.key(), earlier), (count,), "float64")
            return jnp.minimum(quantile(shares, range_max).astype(np.int64), range_max - 1)

        def expected_count(of: Value) -> Value:
            p = probability(jnp.asarray(of, np.float64), range_max)
            at_least_once = -jnp.expm1(tries * jnp.log1p(-p))
            return jnp.where(tries == num_sampled, p * num_sampled, at_least_once).astype("float32")

        check_range(ctx, classes, 0, range_max, "class")
        if unique:
            chosen, _, tries = _distinct(draw, num_sampled)
        else:
            chosen, tries = draw(0, num_sampled), num_sampled
        return chosen, expected_count(classes), expected_count(chosen)

    define(
        op,
        lower,
        kind=Kind.RANDOM,
        dtype=lambda classes, **_: integer(classes) and [Types.int64, Types.float32, Types.float32],
        shape=_shapes,
        multiple=True,
    )

    def public(
        true_classes: Any,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int | None = None,
        name: str | None = None,
    ) -> list[Tensor]:
        sizes = {"num_true": num_true, "num_sampled": num_sampled, "range_max": range_max}
        attrs: dict[str, Any] = {key: whole(size, key) for key, size in sizes.items()}
        attrs |= {"unique": bool(unique), "seed": optional_whole(seed, "seed")}
        return outputs_of(apply(op, integers(true_classes), name=name, **attrs), 3)

    public.__name__ = public.__qualname__ = op
    public.__doc__ = (
        f"Draw `num_sampled` classes below `range_max`, {doc}.\n\n"
        "Gives them, then how often each of `true_classes` was to be expected among them, then the "
        "same\nfor those drawn. `true_classes` has shape `[batch, num_true]`. With `unique`, no "
        "class comes twice."
    )
    return public


uniform_candidate_sampler = _sampler(
    "uniform_candidate_sampler",
    "all equally likely",
    lambda shares, total: shares * total,
    lambda classes, total: jnp.full_like(classes, 1 / total),
)
log_uniform_candidate_sampler = _sampler(
    "log_uniform_candidate_sampler",
    "the low ones most often, as in a vocabulary sorted by frequency",
    lambda shares, total: jnp.expm1(shares * math.log1p(total)),
    lambda classes, total: jnp.log1p(1 / (classes + 1)) / math.log1p(total),
)
