"""`tensorstream run` on CSV files."""

import csv
import io
import json
import shlex
from pathlib import Path

import pytest

import tensorstream_jax as ts
from tensorstream_jax._cli.main import main

CLEAN, ROWS = "a,b\n1.5,-2\n1200,4\n", [[1.5, -2], [1200, 4]]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a graph whose placeholders can be fetched as they are, on the file `t.csv`."""
    monkeypatch.chdir(tmp_path)
    x = ts.placeholder("float32", [None, 2], "x")
    n = ts.placeholder("int8", [None], "n")
    ts.placeholder("string", [None], "s"), ts.placeholder("boolean", [None, 1], "flag")
    ts.placeholder("float32", [2, 1, 2], "fixed")
    ts.reduce_sum(x, name="total"), ts.reshape(x, [-1], name="flat")
    ts.multiply(x, ts.placeholder("float32", [], "k"), name="scaled")
    ts.floor_div(ts.ones_like(n), n, name="inverse"), ts.print(n, n, name="printed")
    ts.Yaml().serialize("g.yaml", x)

    def run(content, options="--fetch x --feed x=t.csv"):
        Path("t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            status = main(["run", "g.yaml", *shlex.split(options)])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert not (status and out)
        return err + out

    return run


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, ""),
        ("\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n \r\n", "--columns x=a,b"),
        (CLEAN.replace("\n", "\r").rstrip(), ""),
        ('"A", "b"\n 1.5 , "-2"\n,\n"1,200",4\n', "--columns x=a:b"),
        ("a;b;;\n1,5;\N{MINUS SIGN}2;;\n1.200;4;;\n", ""),
        ("sep=;\na, in m;b\n1,5;-2\n1 200;4\n", "--columns 'x=\"a, in m\",b'"),
        ("a\tb\n1.5\t-2\n1.2E3\t+4\n", ""),
        ("a;b\n1.500;-2\n1200;4\n", "--decimal ."),
        ('note,b,a\n"two\nlines",-2,1.5\n,4,1200\n', "--columns x=a,b"),
        ("Prices\n\n" + CLEAN, "--first-line 2"),
        (CLEAN[4:], "--no-header"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
    ],
)
def test_a_file_is_read_as_people_save_it(run, content, options):
    assert json.loads(run(content, f"--fetch x --feed x=t.csv {options}")) == {"x": ROWS}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", "", "t.csv has no rows"),
        ("a,b\n", "", "no rows below its header"),
        ("a,b\n1,2\n3,\n", "", "t.csv, line 3, column 'b': the cell is empty"),
        ("a,b\n1,1_0\n", "", "line 2, column 'b': '1_0' is not a number"),
        ("a,b\n1,1e39\n", "", "'1e39' does not fit in float32"),
        ("a;b\n1.234;2\n", "", "line 2, column 'a': '1.234' may be a fraction or thousands"),
        ('a,b\n"1,234",2\n', "", "give --decimal"),
        ("a;b\n1,5;2.5\n", "", "'2.5' has the other decimal mark"),
        ("a,b\n1,2\n1,5,2\n", "", "line 3 has 3 cells, but line 1 has 2"),
        ("a,b,c\n1,2,x\n1,5,2,\n", "--columns x=a,b", "line 3 has 4 cells"),
        ('a,b\n1,"2\n3,4\n', "", "line 2: unexpected end of data"),
        ("a,b;c\n1,2;3\n", "", "give --delimiter"),
        ("a,b\n1,2\na,b\n", "", "line 3: the header is there again"),
        ("1,2\n3,4\n", "", "give --no-header"),
        (",a\n0,1\n", "", "column 1 has no name"),
        ("a,b,c\n1,2,3\n", "", "3 columns ('a', 'b', 'c') is not a row of 'x'"),
        ("a,a\n1,2\n", "--columns x=a,a", "2 columns named 'a'"),
        ("a,b\n1,é\n".encode("cp1252"), "", "line 2: the text is not utf-8"),
        (CLEAN, "--encoding nope", "unknown encoding"),
        (CLEAN, "--columns x=a,c", "no column 'c', only 'a', 'b'"),
        (CLEAN, "--columns x=b:a", "'a' comes before 'b'"),
        (CLEAN, "--columns n=a", "'n' has --columns, but no --feed"),
        (CLEAN, "--feed n=t.csv", "give --columns for each"),
        (CLEAN, "--feed n=t.csv --columns n=a --columns x=a,b", "'1.5' does not fit in int8"),
        (CLEAN, "--feed fixed=t.csv --columns fixed=a,b --columns x=a,b --batch-size 3", "of 2"),
        (CLEAN, "--batch-size 0", "above 0"),
        (CLEAN, "--fetch total", "'total' has no value for each row"),
        (CLEAN, "--fetch flat", "lines 2 to 3: 'flat' has shape [4]"),
        (CLEAN, "--output t.csv", "it is one of the inputs"),
        (CLEAN, "--output out.txt", "give --format"),
    ],
)
def test_what_is_in_doubt_is_named(run, content, options, message):
    (line,) = run(content, f"--fetch x --feed x=t.csv {options}").splitlines()
    assert message in line


def test_an_empty_row_of_a_single_column_is_a_missing_value(run):
    assert run("n\n1\n2\n\n", "--fetch n --feed n=t.csv") == '{"n": [1, 2]}\n'
    assert "line 3, column 'n': the cell is empty" in run("n\n1\n\n2\n", "--fetch n --feed n=t.csv")


def test_placeholders_share_a_file_and_each_row_gives_a_row(run):
    feeds = "--feed x=t.csv --feed n=t.csv --feed flag=t.csv --feed k=2"
    options = f"--fetch scaled --fetch n --fetch flag {feeds} --keep id --batch-size 2"
    content = "id,a,N,flag,b\n007,0.1,1,TRUE,2\n008,3,2.0,0,4\n009,5,3,false,nan\n"
    assert run(content, f"{options} --output out.csv") == ""
    assert Path("out.csv").read_text().splitlines() == [
        '"id","scaled_0","scaled_1","n","flag"',
        '"007",0.2,4.0,1,True',
        '"008",6.0,8.0,2,False',
        '"009",10.0,nan,3,False',
    ]


def test_a_row_of_totals_is_fed_with_a_warning(run):
    warning, out = run("id,n\na,1\nTotal,1\n", "--fetch n --feed n=t.csv").splitlines()
    assert "t.csv, line 3 looks like a total" in warning
    assert out == '{"n": [1, 1]}'


def test_a_fixed_batch_is_filled_up(run):
    out = run(CLEAN + "5,6\n", "--fetch fixed --feed fixed=t.csv")
    assert json.loads(out) == {"fixed": [[row] for row in (*ROWS, [5, 6])]}


def test_a_string_placeholder_takes_a_table_only_with_columns(run):
    ts.Yaml().serialize("g.yaml", ts.placeholder("string", name="any"))
    assert run(CLEAN, "--fetch any --feed any=t.csv") == '{"any": "t.csv"}\n'


def test_text_is_not_written_as_a_formula(run):
    options = "--fetch s --feed s=t.csv --columns s==h --keep =h --format csv"
    out = run('=h\n=1+1\n"@a, b"\n-5\n-a\n', options)
    cells = ["'=1+1", "'@a, b", "-5", "'-a"]
    assert list(csv.reader(out.splitlines())) == [["'=h", "s"], *([cell] * 2 for cell in cells)]


def test_a_failed_run_leaves_the_output_as_it_was(run):
    Path("out.csv").write_text("before")
    err = run("n\n1\n0\n", "--fetch inverse --feed n=t.csv --batch-size 1 --output out.csv")
    assert "t.csv, lines 3 to 3" in err
    assert Path("out.csv").read_text() == "before"
    assert sorted(path.name for path in Path().iterdir()) == ["g.yaml", "out.csv", "t.csv"]


def test_an_output_that_cannot_be_written_is_refused_before_the_first_batch(run):
    (line,) = run("n\n1\n", "--fetch printed --feed n=t.csv --output no/out.csv").splitlines()
    assert "cannot write" in line


def test_other_feeds_can_give_csv_but_no_batches(run):
    assert run("", "--fetch x --feed x=[[1,2]] --format csv") == '"x_0","x_1"\n1.0,2.0\n'
    assert "no rows" in run("", "--fetch k --feed k=1 --format csv")
    assert "need a --feed from a CSV file" in run("", "--fetch k --feed k=1 --batch-size 2")


def test_csv_on_stdout_is_utf_8_in_any_locale(run, monkeypatch):
    stdout = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", stdout)
    run("id,a,b\né,1,2\n", "--fetch x --feed x=t.csv --keep id --format csv")
    assert '"é",1.0,2.0'.encode() in stdout.buffer.getvalue()
