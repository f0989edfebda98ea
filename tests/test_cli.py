import importlib
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import tensorstream_jax as ts
from tensorstream_jax._cli.main import main, model_utils

X = "x=[[1, 2]]"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    def command(*arguments, entry=main):
        try:
            status = entry(arguments)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return command


@pytest.fixture
def run(command):
    def run(path, *feeds, fetch="y", options=()):
        fed = [f"--feed={feed}" for feed in feeds]
        status, out, err = command("run", path, "--fetch", fetch, *fed, *options)
        assert (status, err) == (0, "")
        return json.loads(out, parse_constant=pytest.fail)[fetch]

    return run


@pytest.fixture
def model(sess):
    x, w = ts.placeholder("float32", [None, 2], "x"), ts.variable([[0.0], [0.0]], name="w")
    loss = ts.reduce_sum(ts.matmul(x, w, name="y"), name="loss")
    ts.train.GradientDescentOptimizer(0.1).minimize(loss, name="train")
    sess.run(w.assign([[3.0], [4.0]], name="set"))
    return ts.train.Saver().save(sess, "mon modèle", global_step=7)


def echo(dtype, shape=None):
    with ts.Graph().as_default():
        y = ts.identity(ts.placeholder(dtype, shape, "x"), name="y")
    ts.Yaml().serialize("echo.yml", y)
    return "echo.yml"


def test_inspect_lists_a_folder(command, model):
    status, out, _ = command("inspect", model)
    assert status == 0
    sections = [[line.split() for line in part.splitlines()] for part in out.split("\n\n")]
    checkpoint, placeholders, variables, outputs, ops = sections
    assert checkpoint[0][-1].endswith("model-7-.ckpt")
    assert placeholders[2:] == [["x", "float32", "[None,", "2]"]]
    assert variables[2:] == [["w", "float32", "[2,", "1]", "variable_v2"]]
    assert [row[0] for row in outputs[2:]] == ["loss", "train", "set"]
    assert ["mat_mul", "1"] in ops


def test_inspect_lists_a_checkpoint_without_its_graph(command, model):
    Path(model, "model.yaml").unlink()
    assert command("inspect", model)[1].endswith("  w     float32  [2, 1]\n")


def test_spelled_out_gradients_are_not_outputs(command):
    y = ts.negative(ts.placeholder("float32"), name="y")
    ts.Yaml().serialize("g.yaml", ts.square(y, name="gradient_wrt_w/square"))
    outputs = command("inspect", "g.yaml")[1].split("\n\n")[2]
    assert [line.split()[0] for line in outputs.splitlines()[2:]] == ["y"]


def test_run_prints_each_fetch_by_name(command, model):
    status, out, _ = command("run", model, "--feed", X, "--fetch=y", "--fetch=w", "--fetch=train")
    assert (status, json.loads(out)) == (0, {"y": [[11]], "w": [[3], [4]], "train": None})


def test_a_graph_file_runs_from_initial_values_with_a_warning(command, model):
    status, out, err = command("run", f"{model}/model.yaml", "--feed", X, "--fetch", "y")
    assert (status, json.loads(out)) == (0, {"y": [[0]]})
    assert err.startswith("tensorstream: warning: using the variables' initial values")


@pytest.mark.parametrize(
    ("dtype", "value", "printed"),
    [
        ("float32", "[0.1, NaN, Infinity, -Infinity]", [0.1, "nan", "inf", "-inf"]),
        ("bfloat16", "1.5", 1.5),
        ("int64", "9007199254740993", 9007199254740993),
        ("boolean", "[true]", [True]),
        ("string", '["é", "a=b"]', ["é", "a=b"]),
        ("string", "plain text", "plain text"),
        ("string", "12", "12"),
    ],
)
def test_values_go_in_and_come_out_as_valid_json(run, dtype, value, printed):
    assert run(echo(dtype), f"x={value}") == printed


def test_what_a_graph_prints_stays_out_of_the_json(command):
    ts.Yaml().serialize("g.yaml", ts.print(1, 2, message="hello", name="y"))
    assert command("run", "g.yaml", "--fetch", "y") == (0, '{"y": 1}\n', "hello 2\n")


def test_feeds_come_from_files(run, model):
    np.save("x.npy", np.array([[1, 2]], ">f8"))
    Path("x.JSON").write_text("[[1,\r\n 2]]", "utf-16")
    assert run(model, "x=x.npy") == run(model, "x=x.JSON") == [[11]]


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
@pytest.mark.parametrize("shape", [[2, 4], [None, 8], [None, 2, 4, 1], [2, 4, 3], [1, 24]])
def test_an_image_takes_the_placeholders_layout(run, mode, shape):
    grey = np.arange(8, dtype=np.uint8).reshape(2, 4) * 30
    pytest.importorskip("PIL.Image").fromarray(grey).convert(mode).save("i.png")
    layout = [size or 1 for size in shape]
    expected = grey.repeat(np.prod(layout) // grey.size).reshape(layout)
    assert run(echo("float32", shape), "x=i.png") == expected.tolist()


def test_a_sixteen_bit_image_is_scaled_and_keeps_its_transparency(run):
    image = pytest.importorskip("PIL.Image").fromarray(np.uint16([[0x8000, 0x8001]]))
    image.save("i.png", transparency=0x8000)
    assert run(echo("uint8", [1, 2, 4]), "x=i.png") == [[[128] * 3 + [0], [128] * 3 + [255]]]


def test_an_image_may_be_scaled_or_left_for_the_graph_to_decode(run, command):
    pytest.importorskip("PIL.Image").new("L", (1, 1), 51).save("i.png")
    assert run(echo("float32"), "x=i.png", options=["--scale-pixels"]) == [[0.2]]
    assert run(echo("string"), "x=i.png")["base64"].startswith("iVBORw0KGgo")
    assert (
        "1×1 pixels do not fit"
        in command("run", echo("uint8", [5]), "--fetch=y", "--feed=x=i.png")[2]
    )


def test_both_commands_freeze(command, run, model):
    assert command("freeze", model, "a.yaml", "--outputs", "y", "--portable") == (0, "", "")
    assert command(model, "b", entry=model_utils) == (0, "", "")
    assert run("a.yaml", X) == run("b", X) == [[11]]
    assert "loss" not in command("inspect", "a.yaml")[1]
    assert run("b", X, fetch="loss") == 11


def test_freezing_takes_a_seed(command, sess):
    ts.set_random_seed(5)
    ts.random_uniform([], name="y")
    ts.train.Saver().save(sess, "model")
    for options, seed in [((), None), (("--seed=keep",), 5), (("--seed", "7"), 7)]:
        assert command("freeze", "model", "a.yaml", *options) == (0, "", "")
        assert ts.YamlLoader(ts.Graph()).load_from_file("a.yaml").random_seed == seed


def test_a_folder_runs_and_freezes_but_for_its_python_functions(command, run, model, sess):
    ts.identity(ts.from_jax(abs)(ts.get_default_graph()["y"]), name="z")
    ts.train.Saver().save(sess, model)
    assert command(model, "a.yaml", "--outputs", "y", entry=model_utils) == (0, "", "")
    assert run(model, X) == run("a.yaml", X) == [[11]]
    status, _, err = command("run", model, "--feed", X, "--fetch=z")
    assert (status, "was not saved" in err, "'abs'" in err) == (1, True, True)


def test_convert_goes_by_extension(command, run, model):
    assert command("freeze", model, "a.pb") == (0, "", "")
    for source, target in [("a.pb", "b.pbtxt"), ("b.pbtxt", "c.yaml"), ("c.yaml", "d.PB")]:
        assert command("convert", source, target) == (0, "", "")
        assert run(target, X) == [[11]]
    assert 'op: "MatMul"' in Path("b.pbtxt").read_text()


def test_converting_a_folder_warns_that_values_stay_behind(command, model):
    status, _, err = command("convert", model, "g.graphml")
    assert (status, "use freeze" in err) == (0, True)
    assert ElementTree.parse("g.graphml").getroot().tag.endswith("graphml")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "required: COMMAND"),
        ("run MODEL", 2, "required: --fetch"),
        ("run MODEL --fetch y --feed x", 2, "expected NAME=VALUE"),
        ("inspect absent.yaml", 1, "cannot read absent.yaml"),
        ("inspect .", 1, "no model.meta"),
        ("inspect bad.json", 1, "bad.json, line"),
        ("inspect g.graphml", 1, "can only be written"),
        ("run MODEL --fetch z", 1, "no node or variable named 'z'"),
        ("run MODEL --fetch y", 1, "must be fed"),
        ("run MODEL --fetch y --feed w=1", 1, "cannot feed a value of shape"),
        ("run MODEL --fetch y --feed x=[1]", 1, "shape [1]"),
        ("run MODEL --fetch y --feed x=1 --feed x=2", 1, "fed twice"),
        ("run MODEL --fetch y --feed x=1,2", 1, "neither JSON"),
        ("run MODEL --fetch y --feed x={}", 1, "cannot feed '{}' to 'x'"),
        ("run MODEL --fetch y --feed x=bad.json", 1, "cannot feed 'bad.json'"),
        ("run MODEL --fetch y --feed x=objects.npy", 1, "cannot feed 'objects.npy'"),
        ("run MODEL --fetch y --feed x=absent.png", 1, "cannot read absent.png"),
        ("convert MODEL out.txt", 1, "must end in .yaml"),
        ("freeze absent out.yaml", 1, "no checkpoint at absent"),
        ("freeze MODEL absent/out.yaml", 1, "cannot write"),
        ("freeze MODEL out.yaml --seed 1.5", 2, "expected a number or keep"),
        ("freeze MODEL .", 1, "cannot write"),
    ],
)
def test_an_error_is_one_line(command, model, arguments, status, message):
    Path("bad.json").write_text("[1,\n")
    np.save("objects.npy", np.array([None]))
    result = command(*[model if word == "MODEL" else word for word in arguments.split()])
    assert result[:2] == (status, "")
    (line,) = result[2].splitlines()
    assert message in line


def test_model_utils_exits_1_with_its_usage(command):
    status, _, err = command("folder", entry=model_utils)
    assert (status, err.startswith("usage: model_utils")) == (1, True)


@pytest.mark.parametrize("name", ["inspect", "run", "freeze", "convert"])
def test_every_command_has_help(command, name):
    assert name in command("--help")[1]
    status, out, _ = command(name, "--help")
    assert (status, out.startswith(f"usage: tensorstream {name}")) == (0, True)


def test_the_entry_points_exist():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    targets = {name: target.split(":") for name, target in project["scripts"].items()}
    found = {name: getattr(importlib.import_module(m), f) for name, (m, f) in targets.items()}
    assert found == {"tensorstream": main, "model_utils": model_utils}


def test_the_package_runs_as_a_program_on_an_ascii_terminal(model):
    environment = {"PYTHONPATH": str(Path(ts.__file__).parents[1]), "PYTHONIOENCODING": "ascii"}
    arguments = [sys.executable, "-m", "tensorstream_jax", "inspect", model]
    done = subprocess.run(arguments, env=os.environ | environment, capture_output=True, check=True)
    assert done.stdout.startswith(rb"Checkpoint: mon mod\xe8le")
