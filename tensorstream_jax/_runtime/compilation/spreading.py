"""Running a stage whose ops name different devices.

One XLA program runs on one device, so the traced stage is cut wherever the device changes. JAX
carries each op's tag over to its derivative, which therefore runs on the same device.
"""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Literal, jaxpr_as_fun
from jax.sharding import make_single_device_sharding

from tensorstream_jax._compiler.options import DEVICE_TAG
from tensorstream_jax._compiler.tracing.stage import Stage
from tensorstream_jax._core.registry import Value
from tensorstream_jax._runtime.compilation.jit import jit
from tensorstream_jax._runtime.compilation.work import live, variables_among
from tensorstream_jax._runtime.devices.lookup import JaxDevice

_TAG = re.compile(rf"{DEVICE_TAG}(\d+)")


class _Piece(NamedTuple):
    device: JaxDevice
    function: Callable[..., Sequence[Value]]
    inputs: list[Any]
    outputs: list[Any]


class SpreadFunction:
    """`Stage.everything`, as one compiled piece for each stretch on one of `devices`."""

    def __init__(self, stage: Stage, devices: Sequence[JaxDevice]) -> None:
        self._stage, self._devices = stage, devices
        self._traced: Any = None
        self.pieces: list[_Piece] = []

    def __call__(self, *arguments: Value) -> list[Value]:
        if self._traced is None:
            traced = self._stage.jaxpr(*arguments)
            self.pieces, self._traced = self._cut(traced.jaxpr), traced
        jaxpr = self._traced.jaxpr
        values = dict(zip(jaxpr.constvars, self._traced.consts))
        values.update(zip(jaxpr.invars, jax.tree.leaves(arguments)))
        for piece in self.pieces:
            inputs = jax.device_put([values[name] for name in piece.inputs], piece.device)
            values.update(zip(piece.outputs, piece.function(*inputs)))
        # Copying what was merely passed through keeps a variable from sharing a feed's memory.
        computed = {name for piece in self.pieces for name in piece.outputs}
        outputs = []
        for name in self._outputs(jaxpr):
            if isinstance(name, Literal):
                outputs.append(jnp.asarray(name.val))
            else:
                outputs.append(values[name] if name in computed else jnp.array(values[name]))
                computed.discard(name)
        return outputs

    def _outputs(self, jaxpr: Any) -> Any:
        return jaxpr.outvars[: self._stage.output_count]

    def _cut(self, jaxpr: Any) -> list[_Piece]:
        # XLA cannot see from one piece what the next ones leave unused.
        equations = live(jaxpr.eqns, self._outputs(jaxpr))
        stretches = itertools.groupby(zip(self._assign(equations), equations), lambda pair: pair[0])
        groups = [(device, [equation for _, equation in group]) for device, group in stretches]
        needed, pieces = set(variables_among(self._outputs(jaxpr))), []
        for device, group in reversed(groups):
            made = dict.fromkeys(name for equation in group for name in equation.outvars)
            used = dict.fromkeys(
                name for equation in group for name in variables_among(equation.invars)
            )
            inputs = [name for name in used if name not in made]
            outputs = [name for name in made if name in needed]
            needed.update(inputs)
            pieces.append(
                _Piece(device, _compiled(jaxpr, group, inputs, outputs, device), inputs, outputs)
            )
        return pieces[::-1]

    def _assign(self, equations: Sequence[Any]) -> list[JaxDevice]:
        """Each equation's device. What JAX adds between the ops stays with its neighbour."""
        tags = [_TAG.findall(str(equation.source_info.name_stack)) for equation in equations]
        number = next((found[-1] for found in tags if found), 0)
        return [self._devices[int(number := found[-1] if found else number)] for found in tags]


def _compiled(
    whole: Any, equations: list[Any], inputs: list[Any], outputs: list[Any], device: JaxDevice
) -> Callable[..., Sequence[Value]]:
    part = whole.replace(constvars=[], invars=inputs, outvars=outputs, eqns=equations)
    function = jaxpr_as_fun(ClosedJaxpr(part, []))
    return jit(function, make_single_device_sharding(device))
