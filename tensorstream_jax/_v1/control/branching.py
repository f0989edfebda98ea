"""Branches. Only what is built within a branch's function depends on the choice."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from tensorstream_jax import errors
from tensorstream_jax._graph.build import builder_for, convert_to_tensor, graph_of, integers
from tensorstream_jax._graph.graph import UNCONTROLLED, GraphBuilder
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor, node_def
from tensorstream_jax._ops.control import branching
from tensorstream_jax._ops.control.loop_values import flattened_like, require_callables
from tensorstream_jax._ops.control.looping import used_from_outside
from tensorstream_jax._ops.control.plumbing import identity
from tensorstream_jax._ops.math.binary import equal
from tensorstream_jax._v1.core.calls import Function, either, op
from tensorstream_jax._v1.core.conversion import callback

__all__ = ["case", "cond", "switch_case"]


@op("cond", result="Merge")
def cond(
    pred: Any,
    true_fn: Any = None,
    false_fn: Any = None,
    strict: bool = False,
    name: Any = None,
    fn1: Any = None,
    fn2: Any = None,
) -> Any:
    true_fn = either("true_fn", true_fn, "fn1", fn1)
    false_fn = either("false_fn", false_fn, "fn2", fn2)
    require_callables(true_fn=true_fn, false_fn=false_fn)
    if isinstance(pred, bool) and not builder_for().in_order:
        raise errors.TypeError("pred must be a tensor; for a Python bool, use `if`")
    return _choose([(pred, true_fn)], false_fn, strict=strict)


@op("case", result="cond/Merge")
def case(
    pred_fn_pairs: Any,
    default: Any = None,
    exclusive: bool = False,
    strict: bool = False,
    name: Any = "case",
) -> Any:
    pairs = pred_fn_pairs
    if isinstance(pairs, Mapping):
        is_ordered = type(pairs) is not dict
        pairs = (
            list(pairs.items()) if is_ordered else sorted(pairs.items(), key=lambda p: p[0].name)
        )
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(pair, tuple) and len(pair) == 2 for pair in pairs
    ):
        raise errors.TypeError("case takes a list or dict of (predicate, function) tuples")
    return _choose(pairs, default, exclusive, strict)


@op("switch_case", result="indexed_case/Identity")
def switch_case(
    branch_index: Any, branch_fns: Any, default: Any = None, name: Any = "switch_case"
) -> Any:
    if not isinstance(branch_index, Tensor):
        raise errors.TypeError(f"branch_index must be a tensor, not {branch_index!r}")
    given = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    numbered = dict(enumerate(given) if all(map(callable, given)) else given)
    if not given or sorted(numbered) != list(range(len(given))):
        raise errors.ValueError("the branches must be numbered from 0 on, each number once")
    last = numbered[len(given) - 1] if default is None else default
    others = range(max(len(given) - (default is None), 1))
    pairs = [(equal(integers(branch_index), number), numbered[number]) for number in others]
    return _choose(pairs, last, strict=True)


def _choose(
    pairs: Sequence[tuple[Any, Any]], default: Any, exclusive: bool = False, strict: bool = False
) -> Any:
    predicates = [convert_to_tensor(predicate) for predicate, _ in pairs]
    functions = [function for _, function in pairs] + [default] * (default is not None)
    require_callables(**{f"branch {i}": function for i, function in enumerate(functions)})
    builder = builder_for(predicates)
    branches: list[Any] = [functools.partial(_result, f, strict) for f in functions]
    outside: list[Operation] = []
    if isinstance(builder, GraphBuilder) and not builder.in_order:
        inside: list[Operation] = []
        with builder.recording(inside):
            branches = _matching([_as_tensors(branch(), predicates[0]) for branch in branches])
        outside = used_from_outside(list(map(builder.own, jax.tree.leaves(branches))), set(inside))
    awaited = [node for node in outside if node_def(node).op.kind not in UNCONTROLLED]
    otherwise = None if default is None else branches[-1]
    with graph_of(predicates).control_dependencies(awaited):
        return branching.case(list(zip(predicates, branches)), otherwise, exclusive)


def _result(function: Function, strict: bool) -> Any:
    result = callback(function)()
    is_single = isinstance(result, list | tuple) and len(result) == 1
    return result[0] if is_single and not strict else result


def _as_tensors(result: Any, predicate: Tensor) -> Any:
    """An op without a value counts as the predicate, once it has run."""

    def converted(value: Any) -> Tensor:
        if (tensor := convert_to_tensor(value)).dtype is not None:
            return tensor
        with tensor.graph.control_dependencies([tensor]):
            return identity(predicate)

    if not jax.tree.leaves(result):
        raise errors.ValueError("each branch must return a value; to do nothing, tf.no_op()")
    return jax.tree.map(converted, result)


def _matching(results: list[Any]) -> list[Any]:
    """The results, all nested like the first. TensorFlow does not promote their dtypes."""
    model, structure = jax.tree.flatten(results[0])
    matched = []
    for result in results:
        leaves = jax.tree.leaves(flattened_like(results[0], result, "each branch's result"))
        if [leaf.dtype for leaf in leaves] != [leaf.dtype for leaf in model]:
            raise errors.ValueError(
                f"the branches must give the same dtypes, not {results[0]!r} and {result!r}"
            )
        matched.append(jax.tree.unflatten(structure, leaves))
    return matched
