from xml.etree import ElementTree

import pytest
from hypothesis import given, strategies as st

import tensorstream_jax as ts

NS = {"": "http://graphml.graphdrawing.org/xmlns", "y": "http://www.yworks.com/xml/graphml"}


def drawn(*args, **kwargs):
    return ElementTree.fromstring(ts.Graphml().get_string(*args, **kwargs).encode())


def labels(parent, path=".//node"):
    nodes = [node for node in parent.findall(path, NS) if "yfiles.foldertype" not in node.attrib]
    return {node.get("id"): node.findtext("data[@key='d0']", None, NS) for node in nodes}


def edges(root):
    return {
        (edge.get("source"), edge.get("target")): (
            edge.findtext(".//y:EdgeLabel", None, NS),
            edge.find(".//y:LineStyle", NS).get("color"),
        )
        for edge in root.findall(".//edge", NS)
    }


@pytest.fixture
def y():
    x, unknown = ts.placeholder("float32", [None, 3], "x"), ts.placeholder("float32", name="u")
    ts.negative(x, name="unrelated")
    with ts.name_scope("a"), ts.name_scope("b"):
        product = x * ts.constant(2.0, name="two")
    return ts.add(product, unknown, name="y")


def test_a_tensors_ancestors_are_grouped_by_scope(y):
    (graph,) = drawn(y).findall("graph", NS)
    assert graph.attrib == {"id": "g_y", "edgedefault": "directed"}
    assert labels(graph, "node") == {"out": "out"}
    unscoped = {"x": "placeholder", "u": "placeholder", "y": "add"}
    assert labels(graph, "node[@id='program']/graph/node") == unscoped
    scoped = {"a-b-two": "const", "a-b-mul": "mul"}
    assert labels(graph, "node[@id='a']/graph/node[@id='a-b']/graph/node") == scoped
    assert graph.find(".//node[@id='y']//y:Fill", NS).get("color") == "#99CC00"


def test_edges_show_types_and_positions(y):
    assert edges(drawn(y)) == {
        ("x", "a-b-mul"): ("float32 [?,3]", "#FF0000"),
        ("a-b-two", "a-b-mul"): ("float32 scalar", "#0000FF"),
        ("a-b-mul", "y"): ("float32 [?,3]", "#FF0000"),
        ("u", "y"): ("float32 ?", "#0000FF"),
        ("y", "out"): ("float32 ?", "#FF0000"),
    }


def test_a_session_supplies_the_last_runs_values(y, tmp_path):
    sess = ts.session(profile_enabled=True)
    sess.run(y, feed_dict={"x": [[1, 2, 3]], "u": 1})
    sess.graph_ml(y, tmp_path / "y.graphml")
    shown = edges(ElementTree.parse(tmp_path / "y.graphml").getroot())
    assert (shown["a-b-mul", "y"][0], shown["y", "out"][0]) == ("[[2., 4., 6.]]", "[[3., 5., 7.]]")


def test_a_graph_is_drawn_whole_or_by_keys(y):
    assert ("unrelated", "out") in edges(drawn(y.graph))
    assert set(edges(drawn(y, graph_keys=["u", "y"]))) == {("u", "y"), ("y", "out")}


def test_control_inputs_are_drawn(y):
    with ts.control_dependencies([y]):
        assert edges(drawn(ts.no_op(name="after")))["y", "after"][0] == "control"


AWKWARD = ["out", "program", "a/b", "a-b", "a", "edge", "<&\"'>]]>", "\0", "\\x00", "a/" * 2000]


@given(st.lists(st.sampled_from(AWKWARD) | st.text(st.characters(), min_size=1), max_size=8))
def test_any_names_give_well_formed_xml_with_unique_ids(names):
    with ts.Graph().as_default():
        root = drawn(ts.group([ts.constant(name, name=name) for name in names]))
    ids = [element.get("id") for element in root.iter() if element.get("id")]
    assert len(ids) == len(set(ids))
    assert len(labels(root)) == len(names) + 2
    assert {end for edge in edges(root) for end in edge} == set(labels(root))
