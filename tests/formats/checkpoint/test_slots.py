"""Slots follow their variable, whatever the order in which a model makes its parts."""

import re

import numpy as np
import pytest
import yaml

import tensorstream_jax as ts
from tensorstream_jax._graph.graph import builder_of
from tensorstream_jax._graph.slots import slots_of
from tensorstream_jax._graph.variable import cell_of
from tests.formats.gem_files import const, node, placeholder, text

OPTIMIZERS = {
    "momentum": lambda **name: ts.train.MomentumOptimizer(0.1, 0.9, **name),
    "adam": ts.train.AdamOptimizer,
    "adadelta": ts.train.AdadeltaOptimizer,
    "adagrad": lambda: ts.train.AdagradOptimizer(0.1),
    "rms": lambda **name: ts.train.RMSPropOptimizer(0.1, **name),
    "centered": lambda: ts.train.RMSPropOptimizer(0.1, centered=True),
    "adam named 1": lambda: ts.train.AdamOptimizer(name="my/opt_1"),
    "adam named 2": lambda: ts.train.AdamOptimizer(name="my/opt_2"),
    "optax": lambda: ts.train.OptaxOptimizer(pytest.importorskip("optax").adam(0.1)),
}


def build(names, *steps):
    """A new model, and each of its variables under a label that does not depend on any order."""
    ts.Graph.create_default()
    parts = {name: ts.variable([0.0], name=name) for name in names}
    for kind, trained, *tag in steps:
        optimizer, before = OPTIMIZERS[kind](), len(ts.global_variables())
        optimizer.apply_gradients([([1.0], parts[name]) for name in names if name in trained])
        label, shared = (kind, *(tag or [trained])), ts.global_variables()[before:]
        for name in trained:
            for role in optimizer.get_slot_names():
                parts[*label, name, role] = slot = optimizer.get_slot(parts[name], role)
                shared = [variable for variable in shared if variable is not slot]
        parts.update({(*label, number): variable for number, variable in enumerate(shared)})
    return parts


def save(sess, folder, parts, var_list=None, **options):
    """Give each variable a value of its own, save them, and return the values."""
    values = {label: number for number, label in enumerate(parts, 1)}
    arrays = [np.full(v.shape.shape, values[k], v.dtype.as_numpy_dtype) for k, v in parts.items()]
    builder_of(ts.get_default_graph()).store.write(map(cell_of, parts.values()), arrays)
    ts.train.Saver(var_list).save(sess, folder, **options)
    return values


def restored(sess, folder, parts, var_list=None):
    ts.train.Saver(var_list).restore(sess, folder)
    return {k: v.read_value().item() for k, v in parts.items() if v.read_value() is not None}


def forget_slots(folder):
    """Make the checkpoint one of release 1.0.0."""
    path = folder / "model-.ckpt"
    content, count = re.subn(r'"slots":\n( .*\n)+', "", path.read_text())
    assert count == 1
    path.write_text(content)


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize(
    "steps",
    [
        *[[(kind, "ab")] for kind in list(OPTIMIZERS)[:6]],
        [("adam", "a"), ("adam", "b")],
        [("adam", "ab"), ("adam", "b")],
        [("momentum", "ab"), ("momentum", "a")],
        [("adam", "ab"), ("rms", "ab"), ("momentum", "b")],
        [("adam named 1", "ab"), ("adam named 2", "ab")],
    ],
    ids=str,
)
def test_variables_and_optimizers_may_be_made_in_another_order(sess, tmp_path, steps, older):
    values = save(sess, tmp_path, build("ab", *steps))
    if older:
        forget_slots(tmp_path)
    else:
        (tmp_path / "model.yaml").unlink()
    assert restored(sess, tmp_path, build("ba", *reversed(steps))) == values


def test_optax_states_follow_their_variables(sess, tmp_path):
    steps = [("optax", "a"), ("optax", "ab")]
    values = save(sess, tmp_path, build("ab", *steps), write_meta_graph=False)
    assert restored(sess, tmp_path, build("ba", *reversed(steps))) == values


def test_twin_optimizers_keep_their_order_even_if_only_one_is_saved(sess, tmp_path):
    def second(parts):
        return [v for label, v in parts.items() if "second" in label]

    steps = [("adam", "ab", "first"), ("adam", "ab", "second")]
    parts = build("ab", *steps)
    values = save(sess, tmp_path, parts, second(parts))
    parts = build("ba", *steps)
    expected = {label: value for label, value in values.items() if "second" in label}
    assert restored(sess, tmp_path, parts, second(parts)) == expected


@pytest.mark.parametrize("older", [False, True])
def test_a_model_may_lose_or_gain_a_variable(sess, tmp_path, older):
    values = save(sess, tmp_path, build("ab", ("adam", "ab", "it")))
    if older:
        forget_slots(tmp_path)
    parts = build("b", ("adam", "b", "it"))
    assert restored(sess, tmp_path, parts) == {label: values[label] for label in parts}
    parts = build("cab", ("adam", "abc", "it"))
    with pytest.raises(ts.KeyError, match="no 'm' of the optimizer 'Adam' for 'c'"):
        restored(sess, tmp_path, parts, [parts["adam", "it", "c", "m"]])
    assert restored(sess, tmp_path, parts, [parts[label] for label in values]) == values


@pytest.mark.parametrize("key", ["{}", "old/{}"])
def test_keys_that_are_made_from_names_follow_too(sess, tmp_path, key):
    def keyed(parts):
        return {key.format(variable.name): variable for variable in parts.values()}

    parts = build("ab", ("adam", "a"), ("adam", "b"))
    values = save(sess, tmp_path, parts, keyed(parts))
    parts = build("ba", ("adam", "b"), ("adam", "a"))
    assert restored(sess, tmp_path, parts, keyed(parts)) == values


def test_a_renamed_variable_takes_its_slots_along_and_a_chosen_key_stands(sess, tmp_path):
    values = save(sess, tmp_path, build("ab", ("momentum", "ab")))
    parts = build("c", ("momentum", "c"))
    c, slot = parts.values()
    restored(sess, tmp_path, parts, {"b": c, slot.name: slot})
    assert slot.read_value() == values["momentum", "ab", "b", "momentum"]
    restored(sess, tmp_path, parts, {"variable_v2_1/momentum": slot})
    assert slot.read_value() == values["momentum", "ab", "b", "momentum"]


def test_eager_slots_follow_their_variables(tmp_path):
    def trained(names, gradients):
        ts.Graph.create_default().enable_eager_execution()
        variables = {name: ts.variable(0.0, name=name) for name in names}
        optimizer = ts.train.MomentumOptimizer(0.1, 0.9)
        optimizer.apply_gradients(zip(gradients, variables.values()))
        return variables, {n: optimizer.get_slot(v, "momentum") for n, v in variables.items()}

    _kept = trained("ab", [1.0, 2.0])
    ts.train.Saver().save(None, tmp_path)
    _kept, slots = trained("ba", [0.0, 0.0])
    ts.train.Saver().restore(None, tmp_path)
    assert {name: slot.read_value() for name, slot in slots.items()} == {"a": 1, "b": 2}


def test_a_loaded_graph_and_its_restore_op_take_the_slots_of_another_order(sess, tmp_path):
    values = save(sess, tmp_path, build("ab", ("adam", "a"), ("adam", "b")))
    parts = build("ba", ("adam", "b"), ("adam", "a"))
    names = [variable.name for variable in parts.values()]
    content = ts.Yaml().get_string(ts.get_default_graph()) + text(
        placeholder("file", [], "string"),
        *(const(f"key/{name}", name, "string") for name in names),
        node("restore_ts", "restore", "file", *(f"key/{name}" for name in names)),
    ).removeprefix("---\n")
    for restore in (
        lambda: ts.train.Saver().restore(sess, tmp_path),
        lambda: sess.run("restore", feed_dict={"file": ts.train.latest_checkpoint(tmp_path)}),
    ):
        graph = ts.YamlLoader(ts.Graph.create_default()).load_from_string(content)
        restore()
        loaded = {variable.name: variable.read_value() for variable in ts.global_variables()}
        assert {label: loaded[variable.name] for label, variable in parts.items()} == values
        assert len({slot.optimizer for slot in slots_of(graph).values()}) == 2


@pytest.mark.parametrize("graph_file", ["absent", "damaged"])
def test_an_older_checkpoint_alone_restores_by_name_and_warns_of_doubt(sess, tmp_path, graph_file):
    values = save(sess, tmp_path, build("ab", ("adam", "ab")), write_meta_graph=False)
    forget_slots(tmp_path)
    if graph_file == "damaged":
        (tmp_path / "model.yaml").write_text("- [")
    assert restored(sess, tmp_path, build("ab", ("adam", "ab"))) == values
    for names in ("ba", "b"):
        with pytest.warns(UserWarning, match="does not say whose") as caught:
            restored(sess, tmp_path, build(names, ("adam", names)))
        assert caught[0].filename == __file__


def test_the_graph_file_of_another_order_does_not_mislead(sess, tmp_path):
    values = save(sess, tmp_path, build("ab", ("momentum", "ab")))
    forget_slots(tmp_path)
    build("ba", ("momentum", "ab"))
    ts.train.write_graph(ts.get_default_graph(), tmp_path, "model.yaml")
    with pytest.warns(UserWarning, match="does not say whose"):
        assert restored(sess, tmp_path, build("ab", ("momentum", "ab"))) == values


def test_the_keys_are_still_the_names(sess, tmp_path):
    parts = build("ab", ("adam", "ab"))
    save(sess, tmp_path, parts)
    document = yaml.safe_load((tmp_path / "model-.ckpt").read_text())
    assert set(document["variables"]) == {variable.name for variable in parts.values()}
    slot = {"optimizer": 0, "name": "Adam", "role": "v", "of": "b"}
    assert document["slots"]["variable_v2_1/Adam_1"] == slot
