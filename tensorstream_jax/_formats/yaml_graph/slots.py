"""Which of a file's variables belong to optimizers, as its update ops show."""

from tensorstream_jax._formats.yaml_graph.records import GraphFile, Record
from tensorstream_jax._graph.slots import Slot

# The inputs that follow the variable, by the names that the optimizers give them.
_ROLES = {
    "apply_momentum": ("momentum",),
    "apply_adagrad": ("accumulator",),
    "apply_adadelta": ("accum", "accum_update"),
    "apply_adam": ("m", "v", "beta1_power", "beta2_power"),
    "apply_rms_prop": ("rms", "momentum"),
    "apply_centered_rms_prop": ("mg", "rms", "momentum"),
    "apply_proximal_adagrad": ("accumulator",),
    "apply_adagrad_da": ("gradient_accumulator", "gradient_squared_accumulator"),
    "apply_ftrl": ("accum", "linear"),
}
_ROLES |= {f"sparse_{op}": roles for op, roles in _ROLES.items()}
_SHARED_ROLES = ("beta1_power", "beta2_power")


def slots_in(file: GraphFile) -> dict[str, Slot]:
    """By the names of their variables, in the file's order."""
    slots: dict[str, Slot] = {}
    for updates in _training_steps(file):
        states = [found for update in updates if (found := _state(file, update))]
        known = (slots.get(name) for _, state in states for name in state.values())
        earlier = next(filter(None, known), None)  # An optimizer may make several steps.
        for owner, state in states:
            first = state.get("rms") or next(iter(state.values()))  # That one has the bare name.
            earlier = earlier or Slot(first, _optimizer_name(first, owner), "", None)
            for role, name in state.items():
                served = None if role in _SHARED_ROLES else owner.attrs["var_name"]
                slots.setdefault(name, earlier._replace(role=role, owner=served))
    names = (record.attrs.get("var_name") for record in file.records.values())
    return {name: slots[name] for name in names if name in slots}


def _training_steps(file: GraphFile) -> list[list[Record]]:
    """The update ops, grouped by the first node that takes them."""
    pending = {name: record for name, record in file.records.items() if record.op in _ROLES}
    steps = [
        [pending.pop(name) for name in record.inputs if name in pending]
        for record in (file.records.values() if pending else ())
        if record.op == "flow_group"
    ]
    return [*steps, *([update] for update in pending.values())]


def _state(file: GraphFile, update: Record) -> tuple[Record, dict[str, str]] | None:
    """The variable that an op trains, and the names of the others that it takes, by role."""
    owner, *others = (_variable(file, name) for name in update.inputs)
    state = {role: v.attrs["var_name"] for role, v in zip(_ROLES[update.op], others) if v}
    return (owner, state) if owner and state else None


def _variable(file: GraphFile, name: str) -> Record | None:
    record = file.records.get(name)
    if record and record.op == "cast":
        record = file.records.get(record.inputs[0])
    return record if record and record.op == "variable_v2" else None


def _optimizer_name(slot_name: str, owner: Record) -> str:
    for prefix in (f"{owner.name}/", f"{owner.attrs['var_name']}/"):
        if slot_name.startswith(prefix):
            return slot_name.removeprefix(prefix)
    return slot_name.rpartition("/")[2]
