"""What the gem's files leave unsaid about variables: their nodes, initializers and slots."""

from tensorstream_jax._core.registry import OPS
from tensorstream_jax._formats.yaml_graph.gem_ops import ASSIGNMENTS, TAKE_A_SHAPE
from tensorstream_jax._formats.yaml_graph.records import GraphFile, Record
from tensorstream_jax._graph.graph import Graph
from tensorstream_jax._graph.variable import variables_of


def link_variables(file: GraphFile, graph: Graph) -> None:
    """Give each variable one node, and make it the first input of what assigns to it."""
    records = file.records
    owners: dict[str, Record] = {}
    repeats: dict[str, str] = {}
    for record in records.values():
        if record.op != "variable_v2":
            continue
        container = record.attrs.pop("container", None)
        if container and container.get("shape") is not None:
            record.attrs.setdefault("shape", container["shape"])
        owner = owners.setdefault(record.attrs.setdefault("var_name", record.name), record)
        if owner is not record:
            repeats[record.name] = owner.name
            record.op, record.inputs, record.attrs = "identity", [owner.name], {}
    for record in records.values():
        if repeats:
            record.inputs = [repeats.get(name, name) for name in record.inputs]
        if record.op in ASSIGNMENTS:
            name = record.attrs.pop("var_name", None)
            if len(record.inputs) == 2:
                _note_old_initializer(file, record)
            elif name in owners:
                record.inputs.insert(0, owners[name].name)
            elif name in variables_of(graph) and variables_of(graph)[name].op.name not in records:
                record.inputs.insert(0, variables_of(graph)[name].op.name)
            else:
                record.attrs["var_name"] = name  # The gem's freezer leaves such nodes behind.
        elif record.op == "restore_ts":
            _link_restored(record, owners)
    if file.header is None:
        _find_initializers(file)


def _link_restored(restore: Record, owners: dict[str, Record]) -> None:
    """Replace the names that a `restore_ts` takes with their variables, ahead of the filename."""
    keys = restore.attrs.pop("keys")
    if all(isinstance(key, str) and key in owners for key in keys):
        restore.inputs[:0] = [owners[key].name for key in keys]


def _note_old_initializer(file: GraphFile, assign: Record) -> None:
    """Up to gem 1.0.8, a variable's first plain assignment is all there is to go by."""
    variable, value = (file.records.get(name) for name in assign.inputs)
    if assign.op == "assign" and variable and value and value.op != "placeholder":
        variable.initializer = variable.initializer or assign.name


def _find_initializers(file: GraphFile) -> None:
    """The gem initialises with `assign(assign(value))`, both on the same variable."""
    records = file.records
    for outer in reversed(records.values()):
        if outer.op == "assign" and len(outer.inputs) == 2:
            variable, inner = (records.get(name) for name in outer.inputs)
            if variable and inner and inner.op == "assign" and inner.inputs[0] == variable.name:
                variable.initializer = inner.name
    primaries = slot_primaries(file)
    for slot, primary in primaries.items():
        dtype = primary.attrs.get("data_type")
        if dtype and dtype.is_floating:  # The gem declares all slots float32.
            slot.attrs["data_type"] = dtype
    for assign in records.values():
        if assign.op == "assign" and len(assign.inputs) == 2:
            variable, value = (records.get(name) for name in assign.inputs)
            if variable and value and value.op in TAKE_A_SHAPE and not value.inputs:
                # All that an initializer object leaves in a file. It borrows a variable's shape.
                value.needs = [primaries.get(variable, variable).name]
                if "shape" not in value.attrs and "data_type" in variable.attrs:
                    value.attrs["dtype"] = variable.attrs["data_type"]


def slot_primaries(file: GraphFile) -> dict[Record, Record]:
    """For each of an optimizer's slots, the variable that it serves."""
    primaries = {}
    for update in file.records.values():
        if update.op.startswith("apply_") and update.inputs:
            written = update.inputs[: OPS[update.op].written(len(update.inputs))]
            variables = [r for r in map(file.records.get, written) if r and r.op == "variable_v2"]
            if len(variables) == len(written):
                primaries.update(dict.fromkeys(variables[1:], variables[0]))
    return primaries
