"""Arguments in, one call, text out."""

import argparse
import csv
import io
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tensorstream_jax import errors
from tensorstream_jax._cli import models
from tensorstream_jax._cli.batches import DEFAULT_BATCH_SIZE
from tensorstream_jax._cli.inspecting import describe
from tensorstream_jax._cli.results import FORMATS
from tensorstream_jax._cli.ruby import run_ruby
from tensorstream_jax._cli.running import run
from tensorstream_jax._version import __version__

_INTERRUPTED = 130
_MODEL_HELP = "a graph file (.yaml, .pbtxt, .pb), a Saver folder, or a checkpoint in one"


def main(argv: Sequence[str] | None = None) -> int:
    """The `tensorstream` command. Returns the exit status."""
    parser, given = _parser(), list(sys.argv[1:] if argv is None else argv)
    if given[:1] == ["ruby"] and given[1:2] not in ([], ["--lib"], ["--help"], ["-h"]):
        options = parser.parse_args(["ruby"])
        options.arguments = given[1:]  # All of them Ruby's, whatever they look like.
        return _execute(parser.prog, options)
    return _execute(parser.prog, parser.parse_args(given))


def model_utils(argv: Sequence[str] | None = None) -> int:
    """The gem's command for freezing. Returns the exit status."""
    parser = _GemParser("model_utils", description="Freeze a Saver folder into one graph file.")
    _add_freeze(parser)
    return _execute(parser.prog, parser.parse_args(argv))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


class _GemParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"{self.format_usage()}{self.prog}: error: {message}\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("tensorstream", description="Look into, run and convert saved models.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, add_arguments, purpose in [
        ("inspect", _add_inspect, "list a model's placeholders, variables, outputs and ops"),
        ("run", _add_run, "compute nodes, and print their values as JSON or CSV"),
        ("freeze", _add_freeze, "make a Saver folder into one file, with constants for variables"),
        ("convert", _add_convert, "write a graph in another format, chosen by extension"),
        ("ruby", _add_ruby, "run a Ruby program that was written for the gem"),
    ]:
        add_arguments(commands.add_parser(name, help=purpose, description=purpose))
    return parser


def _add_inspect(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(command=describe)
    parser.add_argument("path", type=Path, metavar="PATH", help=_MODEL_HELP)


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(command=run)
    parser.add_argument("path", type=Path, metavar="PATH", help=_MODEL_HELP)
    parser.add_argument(
        "--fetch",
        dest="fetches",
        action="append",
        required=True,
        metavar="NAME",
        help="a node or variable to print; may be repeated",
    )
    parser.add_argument(
        "--feed",
        dest="feeds",
        action="append",
        default=[],
        type=_name_and_value,
        metavar="NAME=VALUE",
        help="a placeholder's value: JSON, or a .csv, .npy, .json or image file; may be repeated",
    )
    parser.add_argument(
        "--scale-pixels", action="store_true", help="feed pixels as 0 to 1, not as 0 to 255"
    )
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="write this .csv or .json file, and not stdout"
    )
    parser.add_argument(
        "--format",
        dest="output_format",
        choices=FORMATS,
        help="by default that of FILE's extension, or json",
    )
    _add_table_options(parser)


def _add_table_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("feeding a CSV file").add_argument
    add(
        "--columns",
        action="append",
        default=[],
        type=_name_and_columns,
        metavar="NAME=A,B,...",
        help="a placeholder's columns, where A:D is a range; by default the one of its name, "
        "or else all that are left; may be repeated",
    )
    add(
        "--keep",
        action="extend",
        default=[],
        type=_column_names,
        metavar="A,B,...",
        help="columns to copy to the output",
    )
    add("--batch-size", type=_count, metavar="N", help=f"rows in each run ({DEFAULT_BATCH_SIZE})")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (utf-8)")
    add("--delimiter", type=_delimiter, help="one character, or tab; by default the file shows it")
    add(
        "--decimal",
        choices=(".", ","),
        metavar="MARK",
        help="point or comma, as . or ,; by default the numbers show it",
    )
    add("--first-line", type=_count, default=1, metavar="N", help="where the table starts (1)")
    add("--no-header", dest="has_header", action="store_false", help="columns are named 1, 2, ...")


def _name_and_columns(argument: str) -> tuple[str, list[str]]:
    name, columns = _name_and_value(argument)
    return name, _column_names(columns)


def _column_names(argument: str) -> list[str]:
    """As a line of CSV, so that a quoted name may hold a comma."""
    rows = csv.reader(argument.splitlines(), skipinitialspace=True)
    names = [name.strip() for row in rows for name in row]
    if not names or not all(names):
        raise argparse.ArgumentTypeError(f"expected names of columns, not {argument!r}")
    return names


def _count(argument: str) -> int:
    if not argument.isdecimal() or int(argument) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {argument!r}")
    return int(argument)


def _delimiter(argument: str) -> str:
    delimiter = "\t" if argument in ("tab", r"\t") else argument
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one character or tab, not {argument!r}")
    return delimiter


def _name_and_value(argument: str) -> tuple[str, str]:
    name, separator, value = argument.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {argument!r}")
    return name.strip(), value.strip()


def _add_freeze(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(command=models.freeze_to_file)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="what Saver.save wrote")
    parser.add_argument(
        "output", type=Path, metavar="OUTPUT", help="YAML, unless named .pbtxt, .pb or .graphml"
    )
    parser.add_argument(
        "--outputs",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="keep only what these nodes need",
    )
    parser.add_argument("--portable", action="store_true", help="write only ops that the gem runs")
    parser.add_argument(
        "--seed",
        type=_seed,
        help="a number, or keep for the model's; by default each session draws other numbers",
    )


def _seed(argument: str) -> int | str:
    try:
        return argument if argument == "keep" else int(argument)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number or keep, not {argument!r}") from None


def _add_ruby(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(command=run_ruby)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--lib", action="store_true", help="print the folder to put on RUBYLIB")
    add("arguments", nargs="*", default=[], metavar="ARGUMENT", help="as for ruby: SCRIPT ARGS...")


def _add_convert(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(command=models.convert)
    parser.add_argument("source", type=Path, metavar="IN", help=_MODEL_HELP)
    parser.add_argument("target", type=Path, metavar="OUT", help=".yaml, .pbtxt, .pb or .graphml")


def _execute(program: str, arguments: argparse.Namespace) -> int:
    def report(kind: str, message: object) -> None:
        print(f"{program}: {kind}:", *str(message).splitlines(), file=sys.stderr)

    # A command often shares the GPU with the training whose checkpoint it reads.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    options = vars(arguments)
    encoding = "utf-8" if options.get("output_format") == "csv" else None  # CSV has no escapes.
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: report("warning", message)
            _print(options.pop("command")(**options), encoding)
    except errors.TensorStreamError as error:
        report("error", error)
        return 1
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # As when piped into `head`.
            report("error", error)
        # Python would otherwise fail again, when it flushes at exit.
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _print(text: str | None, encoding: str | None) -> None:
    if text is None:
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    print(text, flush=True)
