"""`recompute_grad`: marking a part of the graph whose values the backward pass computes anew."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import jax

from tensorstream_jax import errors
from tensorstream_jax._core.registry import SOURCE_KINDS, Kind, Outputs, Spec, define, no_lowering
from tensorstream_jax._graph.build import apply, builder_for, graph_of, outputs_of
from tensorstream_jax._graph.graph import GraphBuilder, builder_of
from tensorstream_jax._graph.nodes import Operation
from tensorstream_jax._graph.tensor import Tensor, node_def, settled
from tensorstream_jax._ops.control.loop_values import require_callables
from tensorstream_jax._ops.control.looping import used_from_outside

P = ParamSpec("P")


def _outputs(results: Spec, *_: Spec) -> Outputs:
    if results.outputs is None:
        raise errors.ValueError("the first input must be a bundle of results")
    return results.outputs


define(
    "recompute_grad",
    no_lowering,
    kind=Kind.RECOMPUTED,
    dtype=lambda *inputs: _outputs(*inputs).dtypes,
    shape=lambda *inputs: _outputs(*inputs).dims,
    differentiable=(0,),
    multiple=True,
    opaque=True,
)


def recompute_grad(f: Callable[P, Any]) -> Callable[P, Any]:
    """`f`, but a derivative computes the values within it again, instead of keeping them.

    That saves memory, for the time of one more forward pass. Values and gradients stay the same:
    random ops draw the same numbers both times, and updates and prints happen once. Eagerly,
    outside a `function`, this only calls `f`.

    Args:
        f: Builds ops, and may make variables and use any tensors. Its arguments and results may be
            nested lists, tuples and dicts. A run that needs one floating-point result computes all.
    """
    require_callables(f=f)

    @functools.wraps(f)
    def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        builder = _graph_builder(jax.tree.leaves((args, kwargs)))
        made: list[Operation] = []
        with builder.recording(made):
            leaves, structure = jax.tree.flatten(f(*args, **kwargs))
        nodes = {
            place: node
            for place, leaf in enumerate(leaves)
            if isinstance(leaf, Tensor) and _has_derivative(node := settled(leaf))
        }
        marked = _marked(builder, [node.op for node in nodes.values()], set(made))
        for place, node in nodes.items():
            leaves[place] = marked.get(node.op, leaves[place])
        return jax.tree.unflatten(structure, leaves)

    return call


def _graph_builder(arguments: Sequence[Any]) -> GraphBuilder:
    """Where the nodes will go. A function of eager values makes some too, if it uses a node."""
    builder = builder_for(arguments)
    return builder if isinstance(builder, GraphBuilder) else builder_of(graph_of(arguments))


def _has_derivative(tensor: Tensor) -> bool:
    """Others are left as they are, so that sizes stay known and updates run only on demand."""
    if not (isinstance(tensor, Operation) and tensor.dtype and tensor.dtype.is_floating):
        return False
    return node_def(tensor).op.kind not in (*SOURCE_KINDS, Kind.STATEFUL)


def _marked(
    builder: GraphBuilder, nodes: Sequence[Operation], inside: set[Operation]
) -> dict[Operation, Tensor]:
    """What stands for each of `nodes` that was made `inside`."""
    if foreign := [node for node in nodes if node_def(node).builder is not builder]:
        raise errors.ValueError(
            f"the result {foreign[0].name!r} is not in the graph of the function's arguments, nor "
            "in the default one; pass a tensor of its graph, or call the function in as_default()"
        )
    results = [node for node in dict.fromkeys(nodes) if node in inside]
    if not results:
        return {}
    captured = used_from_outside(results, inside)
    with builder.graph.device(node_def(results[0]).device):
        marker = apply("recompute_grad", apply("bundle", *results), *captured)
    return dict(zip(results, outputs_of(marker, len(results))))
