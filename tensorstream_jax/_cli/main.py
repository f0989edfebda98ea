"""Arguments in, one call, text out."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tensorstream_jax import errors
from tensorstream_jax._cli import models
from tensorstream_jax._cli.inspecting import describe
from tensorstream_jax._cli.running import run
from tensorstream_jax._version import __version__

_INTERRUPTED = 130
_MODEL_HELP = "a graph file (.yaml, .pbtxt, .pb), a Saver folder, or a checkpoint in one"


def main(argv: Sequence[str] | None = None) -> int:
    """The `tensorstream` command. Returns the exit status."""
    parser = _parser()
    return _execute(parser.prog, parser.parse_args(argv))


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
        ("run", _add_run, "compute nodes, and print their values as JSON"),
        ("freeze", _add_freeze, "make a Saver folder into one file, with constants for variables"),
        ("convert", _add_convert, "write a graph in another format, chosen by extension"),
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
        help="a placeholder's value: JSON, or a .npy, .json or image file; may be repeated",
    )
    parser.add_argument(
        "--scale-pixels", action="store_true", help="feed pixels as 0 to 1, not as 0 to 255"
    )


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


def _add_convert(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(command=models.convert)
    parser.add_argument("source", type=Path, metavar="IN", help=_MODEL_HELP)
    parser.add_argument("target", type=Path, metavar="OUT", help=".yaml, .pbtxt, .pb or .graphml")


def _execute(program: str, arguments: argparse.Namespace) -> int:
    def report(kind: str, message: object) -> None:
        print(f"{program}: {kind}:", *str(message).splitlines(), file=sys.stderr)

    options = vars(arguments)
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: report("warning", message)
            _print(options.pop("command")(**options))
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


def _print(text: str | None) -> None:
    if text is None:
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    print(text, flush=True)
