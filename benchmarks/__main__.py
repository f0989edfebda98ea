"""Print every speed ratio of tensorstream-jax beside its target.

The exit status is 1 if the backends disagree on a loss. A missed target only shows as MISS.
"""

import argparse
import importlib
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from benchmarks import extras, report, training
from benchmarks.backends import BACKENDS, OURS, PEERS, is_installed
from benchmarks.models import ACCELERATOR_ONLY, MODELS, parse_model
from benchmarks.rows import Row
from benchmarks.targets import training_rows
from benchmarks.worker import Bench, Worker


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse_options(argv)
    effort = training.QUICK if options.quick else training.THOROUGH
    sections: dict[str, list[Row]] = {}
    measurements: dict[str, training.Measurements] = {}

    with ExitStack() as stack:
        backends = [OURS, *options.peers]
        workers = {
            name: stack.enter_context(Worker(name)) for name in backends if is_installed(name)
        }
        setup = report.describe_host() | _describe_backends(backends, workers)
        print(report.format_setup(setup), flush=True)
        for name in _default_models(workers[OURS]) if options.models is None else options.models:
            measured = measurements[name] = training.measure(parse_model(name), workers, effort)
            sections[name] = list(training_rows(name, measured))
            print(f"\n{name}\n{report.format_measurements(measured)}")
            print(report.format_rows(sections[name]), flush=True)

    for name in options.extras:
        sections[name] = extras.measure(name, options.quick)
        print(f"\n{name}\n{report.format_rows(sections[name])}", flush=True)

    print(f"\n{report.format_summary(sections)}")
    if options.json:
        report.write_json(options.json, setup, sections, measurements)
    if options.chart:
        # Imported late because only this option needs matplotlib.
        importlib.import_module("benchmarks.chart").draw(measurements, options.chart)
    return int(any(measured.dissenters() for measured in measurements.values()))


def _parse_options(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        metavar="MODEL",
        help=f"any of {', '.join(MODELS)}, or one resized, as in mlp:batch=32,widths=784x64x10",
    )
    parser.add_argument(
        "--extras",
        nargs="+",
        choices=extras.names(),
        help="other measurements; without --models and --extras, all of both are run",
    )
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=PEERS,
        help="by default, all that are installed",
    )
    parser.add_argument("--quick", action="store_true", help="take fewer and shorter samples")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the rows and all samples")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the speed-ups as SVG")
    options = parser.parse_args(argv)

    if options.extras is None:
        options.extras = [] if options.models else extras.names()
    elif options.models is None:
        options.models, options.peers = [], []
    try:
        _check_options(options)
    except ValueError as error:
        parser.error(str(error))
    return options


def _check_options(options: argparse.Namespace) -> None:
    """Refuse now what would otherwise fail after minutes of measuring."""
    for name in options.models or []:
        parse_model(name)
    for path in filter(None, [options.json, options.chart]):
        if not path.parent.is_dir():
            raise ValueError(f"there is no folder {path.parent}")
    if options.chart and not find_spec("matplotlib"):
        raise ValueError("--chart needs matplotlib")
    if options.chart and not any(map(is_installed, options.peers)):
        raise ValueError("--chart needs a model and an installed peer")


def _describe_backends(backends: Sequence[str], workers: Mapping[str, Worker]) -> dict[str, str]:
    return {
        BACKENDS[name].title: " on ".join(workers[name].call(Bench.describe))
        if name in workers
        else f"skipped: {BACKENDS[name].requirement} is not installed"
        for name in backends
    }


def _default_models(ours: Worker) -> list[str]:
    on_cpu = ours.call(Bench.describe).device == "cpu"
    return [name for name in MODELS if not (on_cpu and name in ACCELERATOR_ONLY)]


if __name__ == "__main__":
    sys.exit(main())
