"""The pytest plugin behind `--device`: it chooses the device, skips by marker, and reports."""

import platform
from collections import Counter

import jax
import pytest

import tensorstream_jax as ts
from benchmarks import hardware

RECORDINGS = "compat_tests/"
_NO_FLOAT64 = "a TPU cannot compute in float64"
_SETUP = pytest.StashKey[dict]()
# A test that passes, and then fails in its teardown, counts by the later entry.
_OUTCOMES = {
    "passed": "passed",
    "xpassed": "passed",
    "skipped": "skipped",
    "xfailed": "skipped",
    "failed": "failed",
    "error": "failed",
}


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=hardware.DEVICES,
        help="run on this device or not at all, with every recording, and print a report",
    )


def pytest_configure(config):
    if not (device := config.getoption("--device")):
        return
    if device == hardware.EXCLUSIVE and config.getoption("numprocesses", None):
        raise pytest.UsageError(f"--device {device} serves one process at a time: leave out -n")
    hardware.choose(device)
    try:
        config.stash[_SETUP] = hardware.start(device)
    except hardware.MissingDevice as error:
        raise pytest.UsageError(str(error)) from None


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("cpu_only")
    pretends = item.config.getoption("--way", None) == "accelerator"
    if marker and (pretends or jax.default_backend() != "cpu"):
        pytest.skip(f"only for the CPU: {marker.args[0]}")
    if item.get_closest_marker("second_process") and jax.default_backend() == hardware.EXCLUSIVE:
        pytest.skip("starts JAX in a second process, which cannot share this device")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Tests in float64 are too many to mark, and the package says itself which they are."""
    try:
        return (yield)
    except ts.errors.NotImplementedError as error:
        if _NO_FLOAT64 in str(error) and jax.default_backend() == "tpu":
            pytest.skip(_NO_FLOAT64)
        raise


def pytest_terminal_summary(terminalreporter, config):
    if _SETUP in config.stash:
        setup = config.stash[_SETUP] | {
            "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
            "Tests": f"{' '.join(config.args)}, `-m {config.option.markexpr!r}`",
        }
        terminalreporter.section("report for docs/devices.md")
        terminalreporter.line("\n".join(report_lines(setup, terminalreporter.stats)))


def report_lines(setup, stats):
    """Markdown, from pytest's reports by category."""
    outcomes = {
        report.nodeid: outcome
        for category, outcome in _OUTCOMES.items()
        for report in stats.get(category, [])
    }
    counts = Counter((name.startswith(RECORDINGS), outcome) for name, outcome in outcomes.items())
    yield from (f"- {name}: {value}" for name, value in setup.items())
    yield from ["", "| Tests | Passed | Failed | Skipped |", "|---|---|---|---|"]
    for title, recorded in [(f"Recordings (`{RECORDINGS}`)", True), ("The rest", False)]:
        cells = (str(counts[recorded, outcome]) for outcome in ("passed", "failed", "skipped"))
        yield f"| {title} | {' | '.join(cells)} |"
    failed = sorted(name for name, outcome in outcomes.items() if outcome == "failed")
    if named := [f"- `{name}`" for name in failed if name.startswith(RECORDINGS)]:
        yield from ["", "Failed recordings:", "", *named]
