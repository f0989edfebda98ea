"""Signs that a file of the gem, which has no end mark, was cut between two nodes."""

import warnings
from collections import Counter

from tensorstream_jax._formats.yaml_graph.records import GraphFile, Record


def warn_of_a_cut(file: GraphFile, *, from_saver: bool) -> None:
    if sign := _sign_of_a_cut(file, from_saver):
        warnings.warn(f"{file.origin} seems to be truncated: {sign}", stacklevel=3)


def _sign_of_a_cut(file: GraphFile, from_saver: bool) -> str | None:
    """How the file stops short of what the gem always goes on to write, if it does."""
    records = list(file.records.values())
    if file.header is not None or not records:
        return None
    ops, last = Counter(record.op for record in records), records[-1]
    if last.name == "ts_filename" or ops["save_ts"] > ops["restore_ts"]:
        return "it has only some of the nodes that a Saver makes"
    if last.op == "const" and "gradient_wrt_" in last.name:
        return "it ends in the middle of a gradient"
    if _is_part_of_a_step(last):
        return "it ends in the middle of an optimizer's step"
    # Earlier Savers made no nodes, so that their files mostly end with the initializer.
    early = last.name.endswith("/flow_group") or any("container" in r.attrs for r in records)
    if from_saver and not ops["restore_ts"] and not early:
        return "it is in a Saver folder, but has none of the nodes that a Saver makes"
    return None


def _is_part_of_a_step(record: Record) -> bool:
    if record.op == "const":
        return record.name.endswith("/learning_rate")
    return record.op.startswith("apply_") and "/update_" in record.name
