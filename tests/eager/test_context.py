import threading

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._graph.handle import array_of
from tensorstream_jax.eager import Context, Function, Operation, TensorHandle
from tests.checks import run


@pytest.fixture
def context():
    return Context()


def execute(context, *arguments):
    return context.execute(context.create_operation(*arguments))


def scaling(name="scale", factor=2.0):
    graph = ts.Graph()
    with graph.as_default():
        x = ts.placeholder("float32", [None])
        return graph.to_function(name, None, [x], [x * factor])


def test_the_default_context_is_shared(context):
    assert Context.default() is Context.default() is not context


def test_as_default_nests_with_graphs_and_is_per_thread(context):
    elsewhere = []
    with context.as_default() as bound:
        assert bound is context is (ts.constant(1) + 1).context
        thread = threading.Thread(target=lambda: elsewhere.append(ts.executing_eagerly()))
        thread.start()
        thread.join()
        with ts.Graph().as_default():
            assert isinstance(ts.constant(1) + 1, ts.Operation)
        assert ts.executing_eagerly()
    assert elsewhere == [False] == [ts.executing_eagerly()]


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "expected", "dtype"),
    [
        ("MatMul", [[[1.0, 2.0]], [[3.0]]], {"transpose_a": True}, [[3], [6]], "float32"),
        ("ConcatV2", [[[1], [2, 3]], 0], {"name": "joined", "N": None}, [1, 2, 3], "int32"),
        ("AddV2", [1, 2], {"T": "double"}, 3, "float64"),
        ("Cast", [[0, 2]], {"DstT": "bool"}, [False, True], "boolean"),
        ("Const", [], {"value": "text", "dtype": "string"}, "text", "string"),
        ("Div", [-7, 2], {}, -3, "int32"),
    ],
)
def test_executes_tensorflows_op_types(context, op_type, inputs, attrs, expected, dtype):
    result = execute(context, op_type, inputs, attrs)
    assert isinstance(result, TensorHandle)
    assert (result.to_a(), result.dtype, result.context) == (expected, dtype, context)


def test_an_operation_runs_when_executed_and_gives_all_its_outputs(context):
    with context.as_default():
        v = ts.variable(1)
    operation = context.create_operation("AssignAdd", [v, 2])
    assert isinstance(operation, Operation)
    assert (operation.context, int(v)) == (context, 1)
    assert [int(context.execute(operation)) for _ in range(2)] == [3, 5]
    assert execute(context, "NoOp") is None
    parts = execute(context, "Split", [0, [1, 2]], {"num_split": 2})
    assert [part.to_a() for part in parts] == [[1], [2]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("Nonsense",), "neither"),
        ((7,), "neither"),
        (("AddV2", [1, None]), "is None"),
        (("AddV2", [1]), "takes the inputs"),
        (("MatMul", [[[1.0]], [[1.0], [2.0]]]), "shape"),
        (("Neg", [1], {"colour": "red"}), "colour"),
        (("Placeholder", [], {"dtype": "float32"}), "no placeholders"),
        ((scaling(), []), "takes 1 inputs"),
        ((scaling(), [1.0]), "shape"),
    ],
)
def test_every_error_is_an_invalid_argument(context, arguments, message):
    with pytest.raises(ts.InvalidArgumentError, match=message):
        execute(context, *arguments)


def test_handles_do_arithmetic_outside_any_block(context):
    handle = TensorHandle.from_value(context, [[1, 2, 3]], "float64")
    assert (handle.shape, handle.element_count, handle.dtype) == ([1, 3], 3, "float64")
    assert (1 - handle * handle).value.tolist() == [[0, -3, -8]]
    assert ts.nn.relu(handle - 2).to_a() == [[0, 0, 1]]
    assert TensorHandle.from_value(context, handle) is handle
    with pytest.raises(ts.InvalidArgumentError, match="None"):
        TensorHandle.from_value(context, None)


def test_the_function_registry(context):
    function = scaling()
    for same in (function, function, scaling()):
        context.add_function(same)
    assert context.has_function(function)
    assert context.has_function("scale")
    assert not Context().has_function("scale")
    with pytest.raises(ts.InvalidArgumentError, match="another function"):
        context.add_function(scaling(factor=3.0))
    assert execute(context, "scale", [[1, 2]]).to_a() == [2, 4]
    context.remove_function("scale")
    assert execute(context, function, [[3]]).to_a() == [6]
    with pytest.raises(ts.InvalidArgumentError, match="no function"):
        context.remove_function(function)


def test_a_function_is_an_op_in_a_graph(context):
    function = scaling()
    context.add_function(function)
    x = ts.placeholder("float32", [None])
    y = function(execute(context, "scale", [x]))
    assert np.ravel(run(y, ts.gradients(y, x)[0], feed_dict={x: [3]})).tolist() == [12, 4]
    compiled = ts.function(lambda x: execute(context, "scale", [x]) + 1)
    assert compiled(np.ones(1, np.float32)).to_a() == [3]


def test_to_function_cuts_at_any_tensor_and_shares_variables(context, sess):
    graph, v = ts.get_default_graph(), ts.variable(1.0)
    hidden = ts.placeholder("float32", []) + 1
    outputs = [hidden * v, ts.constant([1, 2])]
    function = graph.to_function("f", None, [hidden], outputs, ["product", "pair"])
    assert isinstance(function, Function)
    assert (function.output_types, function.output_shapes) == (["float32", "int32"], [[], [2]])
    sess.run(v.assign(5.0))
    assert [output.to_a() for output in execute(context, function, [3])] == [15, [1, 2]]
    write = v.assign_add(1.0)
    assert execute(context, graph.to_function("bump", [write], None, [])) is None
    assert sess.run(v) == 6


def test_to_function_checks_its_arguments():
    graph, x = ts.get_default_graph(), ts.placeholder("float32", name="x")
    inner = ts.sin(x)
    y = ts.cos(inner)
    for arguments, message in [
        ((None, [x], [y], ["a", "b"]), "2 names for 1 outputs"),
        ((None, None, [y]), "'x' must be an input"),
        (([y], [x], [y]), "'sin' must be an operator"),
        ((None, [x, x], [y]), "twice"),
    ]:
        with pytest.raises(ts.InvalidArgumentError, match=message):
            graph.to_function("f", *arguments)


def test_the_device_policy_is_silent(context):
    context.device_policy = "silent"
    with pytest.raises(ts.InvalidArgumentError, match="silent"):
        context.device_policy = "explicit"
    assert context.device_policy == "silent"


def test_run_metadata_lists_the_ops_run_while_enabled(context):
    x = execute(context, "Neg", [1.0])
    context.enable_run_metadata()
    execute(context, "Div", [7, 2])
    with ts.device("/cpu:1"):
        ts.sin(x)
    context.disable_run_metadata()
    ts.cos(x)
    assert [record.op_type for record in context.run_metadata] == ["Div", "Sin"]
    assert context.run_metadata[1].device == "/cpu:1"
    assert all(record.time > 0 for record in context.run_metadata)


def test_end_step_waits_for_the_steps_work(context):
    x = TensorHandle.from_value(context, np.ones((600, 600), np.float32))
    x = x @ x
    context.start_step()
    product = x @ x @ x
    context.end_step()
    assert array_of(product).is_ready()


def test_names_are_unique_whatever_their_case(context):
    names = [context.unique_name(name) for name in ["foo", "foo_2", "Foo", "foo", "foo_1", "foo_1"]]
    assert names == ["foo", "foo_2", "Foo_1", "foo_3", "foo_1_1", "foo_1_2"]


def test_name_scopes_are_numbered_and_can_be_suspended(context):
    with context.name_scope("outer") as outer:
        with context.name_scope("inner") as first, context.name_scope(None):
            bare = context.scoped_name("x")
        with context.name_scope("inner") as second:
            scoped = context.scoped_name("x")
    assert (outer, first, second) == ("outer", "outer/inner", "outer/inner_1")
    assert (bare, scoped, context.scoped_name("x")) == ("x", "outer/inner_1/x", "x_1")


def test_collections_are_ignored(context):
    assert context.add_to_collection("a", 1) is context.add_to_collections(["a"], 1) is None
    assert context.get_collection_ref("a") is None
    assert context.shared_name == "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def test_finalize_drops_functions_records_and_code(context, compilations):
    context.add_function(scaling())
    context.enable_run_metadata()
    execute(context, "Sin", [1.0])
    assert context.to_ptr() is context.to_ptr() is not Context().to_ptr()
    release = Context.finalize(context.to_ptr())
    assert context.has_function("scale")
    release()
    assert (context.has_function("scale"), context.run_metadata) == (False, [])
    compilations.clear()
    execute(context, "Sin", [1.0])
    assert compilations
