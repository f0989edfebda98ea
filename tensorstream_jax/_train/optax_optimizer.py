"""Any Optax optimizer as one of ours."""

import functools
import pickle
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp

from tensorstream_jax import errors
from tensorstream_jax._core.dtypes import HALF
from tensorstream_jax._core.support import import_extra
from tensorstream_jax._graph.build import value_dtype
from tensorstream_jax._graph.slots import Slot, set_slot
from tensorstream_jax._graph.tensor import Tensor, dims_of
from tensorstream_jax._graph.variable import Variable
from tensorstream_jax._interop.from_jax import from_jax
from tensorstream_jax._ops.control.plumbing import group
from tensorstream_jax._train.optimizer import Optimizer, state_variable
from tensorstream_jax._train.unused import unused_variables

Arrays = Mapping[str, jax.Array]  # By the name of their variable.


class _Rule:
    """A transformation as pure functions of arrays."""

    def __init__(self, transformation: Any) -> None:
        self._transformation = transformation
        self.step_op = from_jax(self.step)  # Made once, so that eager steps share their code.

    def __reduce__(self) -> tuple[Any, ...]:
        """Optax makes its optimizers of closures, which `pickle` cannot take."""
        cloudpickle = import_extra("cloudpickle", package="cloudpickle", purpose="copying Optax")
        return _unpickled_rule, (cloudpickle.dumps(self._transformation),)

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def first_state(self, params: Arrays) -> dict[tuple[int, str], jax.Array]:
        """Each array of the state, by its position and path. A random key is kept as its data."""
        leaves = jax.tree.leaves_with_path(self._transformation.init(_widened(params)))
        return {
            (position, jax.tree_util.keystr(path, simple=True, separator="/")): _storable(leaf)
            for position, (path, leaf) in enumerate(leaves)
        }

    def step(self, params: Arrays, stored: Sequence[jax.Array], gradients: Arrays) -> Any:
        first, structure = jax.tree.flatten(self._transformation.init(_widened(params)))
        state = jax.tree.unflatten(structure, map(_revived, stored, first))
        updates, state = self._transformation.update(_widened(gradients), state, _widened(params))
        leaves = zip(map(_storable, jax.tree.leaves(state)), stored)
        return _optax().apply_updates(params, updates), [x.astype(s.dtype) for x, s in leaves]


def _unpickled_rule(pickled: bytes) -> _Rule:
    return _Rule(pickle.loads(pickled))


def _optax() -> Any:
    return import_extra("optax", package="optax", purpose="OptaxOptimizer")


class OptaxOptimizer(Optimizer):
    """Trains with an Optax `GradientTransformation`, such as `optax.adamw(1e-3)`.

    Optax sees the parameters as a dict by variable name. Its state lives in variables, named
    like `Optax/0/mu/dense/kernel`, so that checkpoints hold it; `get_slot(var, "mu")` finds that.
    A variable that the loss does not use is left alone, whatever the weight decay.
    """

    def __init__(self, transformation: Any, name: str = "Optax") -> None:
        _optax()
        if not all(callable(getattr(transformation, part, None)) for part in ("init", "update")):
            raise errors.TypeError(
                f"expected an Optax optimizer such as optax.adam(1e-3), not {transformation!r}"
            )
        super().__init__(None, name)
        self._rule = _Rule(transformation)
        self._states: dict[frozenset[Variable], list[Variable]] = {}
        self._owners: dict[Variable, Variable] = {}  # The parameter that each slot belongs to.

    def _make_state(self, variables: Sequence[Variable]) -> None:
        if frozenset(variables) in self._states:
            return
        params = {variable.name: variable for variable in variables}
        # Deferred, since a variable works out its first value in a context of its own.
        first = functools.cache(lambda: from_jax(self._rule.first_state)(params))
        examples = {
            name: jax.ShapeDtypeStruct(_full_shape(v), value_dtype(v).as_numpy_dtype)
            for name, v in params.items()
        }
        state = self._states[frozenset(variables)] = []
        for key in jax.eval_shape(self._rule.first_state, examples):
            path = f"/{key[1]}"
            owner = max(
                (name for name in params if path.endswith(f"/{name}")), key=len, default=None
            )
            beside = variables[0] if owner is None else params[owner]
            name = self.name + path
            state.append(state_variable(beside, name, lambda key=key: first()[key], name))
            role = key[1] if owner is None else key[1].removesuffix(owner)
            set_slot(state[-1], Slot(state[0].name, str(self.name), role, owner))
            if owner is not None:
                slot = path.removesuffix(f"/{owner}").rpartition("/")[2]
                self._slots.setdefault(beside, {})[slot] = state[-1]
                self._owners[state[-1]] = beside

    def _updates(self, pairs: Sequence[tuple[Tensor, Variable]]) -> list[Tensor]:
        params = {variable.name: variable for _, variable in pairs}
        gradients = {variable.name: gradient for gradient, variable in pairs}
        state = self._states[frozenset(params.values())]
        # The step starts from what the variables hold then, even if the run has written them.
        with pairs[0][1].graph.control_dependencies([group(list(gradients.values()))]):
            new_params, new_state = self._rule.step_op(params, tuple(state), gradients)
        written = [*zip(params.values(), map(new_params.get, params)), *zip(state, new_state)]
        unused = unused_variables(pairs)  # Weight decay must not wear these down.
        return [v.assign(value) for v, value in written if self._owners.get(v, v) not in unused]


def _full_shape(variable: Variable) -> Any:
    if not variable.shape.known:
        raise errors.ValueError(f"Optax needs the full shape of {variable!r}")
    return dims_of(variable)


def _widened(arrays: Arrays) -> Arrays:
    """In half precision, squares of gradients round to 0 and running means stop moving."""
    return {name: x.astype("float32") if x.dtype.name in HALF else x for name, x in arrays.items()}


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _storable(leaf: Any) -> jax.Array:
    return jax.random.key_data(leaf) if _is_key(leaf) else jnp.asarray(leaf)


def _revived(stored: jax.Array, like: Any) -> jax.Array:
    if not _is_key(like):
        return stored
    key: jax.Array = jax.random.wrap_key_data(stored, impl=jax.random.key_impl(like))
    return key
