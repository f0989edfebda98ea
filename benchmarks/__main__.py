"""Print every speed ratio of tensorstream-jax beside its target.

The exit status is 1 if the backends disagree on a loss. A missed target only shows as MISS.
It is 2 if there is no such device as --device names.
"""

import argparse
import importlib
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from benchmarks import extras, hardware, lineup, report, training
from benchmarks.backends import BACKENDS, OURS, PEERS, is_installed
from benchmarks.models import ACCELERATOR_ONLY, MODELS, parse_model
from benchmarks.rows import Row
from benchmarks.targets import training_rows
from benchmarks.timing import in_new_process
from benchmarks.worker import Bench, Worker

_WITH_TARGETS = (None, "cpu")


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse_options(argv)
    device, setup = options.device, report.describe_host()
    if device:
        hardware.choose(device)
        try:  # This process never starts JAX, and so holds nothing of the device.
            setup |= in_new_process(hardware.start, device)
        except hardware.MissingDevice as error:
            print(error, file=sys.stderr)
            return 2
    effort = training.QUICK if options.quick else training.THOROUGH
    if device == hardware.EXCLUSIVE:  # A first step needs a process of its own.
        effort = effort._replace(first_step_rounds=0)
    sections: dict[str, list[Row]] = {}
    measurements: dict[str, training.Measurements] = {}

    with ExitStack() as stack:
        obstacles = {name: lineup.obstacle(name, device) for name in options.peers}
        peers = [name for name, obstacle in obstacles.items() if not obstacle]
        workers = lineup.start(stack, peers, device)
        setup |= _describe_backends(workers, obstacles)
        print(report.format_setup(setup), flush=True)
        for name in _default_models(workers[OURS]) if options.models is None else options.models:
            measured = measurements[name] = training.measure(parse_model(name), workers, effort)
            sections[name] = _for_device(training_rows(name, measured), device)
            print(f"\n{name}\n{report.format_measurements(measured)}")
            print(report.format_rows(sections[name]), flush=True)

    for name in options.extras:
        if not device:
            sections[name] = extras.measure(name, options.quick)
        elif reason := extras.reason_to_skip(name, device):
            print(f"\n{name}\n  skipped: {reason}", flush=True)
            continue
        else:  # JAX gives a device's memory back only when its process ends.
            rows = in_new_process(extras.measure, name, options.quick)
            sections[name] = _for_device(rows, device)
        text = report.format_rows(sections[name]) or "  skipped: what it needs is not installed"
        print(f"\n{name}\n{text}", flush=True)

    summary = report.format_summary(sections)
    print(f"\n{summary if device in _WITH_TARGETS else 'The targets are set for the CPU only'}")
    if options.json:
        report.write_json(options.json, setup, sections, measurements)
    if options.chart and not peers:
        print("no chart: no peer ran on this device", file=sys.stderr)
    elif options.chart:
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
    parser.add_argument(
        "--device",
        choices=hardware.DEVICES,
        help="run there or not at all, and skip the peers and extras that cannot",
    )
    parser.add_argument("--quick", action="store_true", help="take fewer and shorter samples")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the rows and all samples")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the speed-ups as SVG")
    options = parser.parse_args(argv)

    if options.extras is None:
        left_out = () if options.device in ("gpu", "tpu") else extras.ACCELERATOR_ONLY
        usual = [name for name in extras.names() if name not in left_out]
        options.extras = [] if options.models else usual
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


def _describe_backends(
    workers: Mapping[str, Worker], obstacles: Mapping[str, str | None]
) -> dict[str, str]:
    return {
        BACKENDS[name].title: "{0.versions} on {0.device}".format(
            workers[name].call(Bench.describe)
        )
        if name in workers
        else f"skipped: {obstacles[name]}"
        for name in [OURS, *obstacles]
    }


def _for_device(rows: Iterable[Row], device: str | None) -> list[Row]:
    return [row if device in _WITH_TARGETS else row._replace(target=None) for row in rows]


def _default_models(ours: Worker) -> list[str]:
    on_cpu = ours.call(Bench.describe).platform == "cpu"
    return [name for name in MODELS if not (on_cpu and name in ACCELERATOR_ONLY)]


if __name__ == "__main__":
    sys.exit(main())
