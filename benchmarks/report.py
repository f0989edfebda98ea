"""The results as text and as JSON."""

import json
import os
import platform
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from statistics import median

from benchmarks.backends import BACKENDS
from benchmarks.rows import Row
from benchmarks.training import Measurements


def describe_host() -> dict[str, str]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return {
        "Processor": f"{_processor_name()}, {cores} cores",
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
    }


def format_setup(setup: Mapping[str, str]) -> str:
    return "\n".join(f"{name + ':':<18}{value}" for name, value in setup.items())


def format_measurements(measured: Measurements) -> str:
    losses = ", ".join(
        f"{_title(name)} {own.before:.5g} to {own.after:.5g}"
        for name, own in measured.losses.items()
    )
    return "\n".join(
        [
            f"  step: {_format_medians(measured.step_seconds)}",
            f"  first step: {_format_medians(measured.first_step_seconds) or 'not measured'}",
            *(
                f"  predicting {batch}: {_format_medians(seconds)}"
                for batch, seconds in measured.prediction_seconds.items()
            ),
            f"  losses DISAGREE: {losses}" if measured.dissenters() else "  losses agree",
        ]
    )


def format_rows(rows: Iterable[Row]) -> str:
    return "\n".join(map(_format_row, rows))


def format_summary(sections: Mapping[str, list[Row]]) -> str:
    verdicts = [row.verdict for rows in sections.values() for row in rows if row.target]
    return f"{verdicts.count('ok')} of {len(verdicts)} targets met"


def write_json(
    path: Path,
    setup: Mapping[str, str],
    sections: Mapping[str, list[Row]],
    measurements: Mapping[str, Measurements],
) -> None:
    document = {
        "setup": setup,
        "rows": [
            {
                "section": section,
                "name": row.name,
                "ratio": row.ratio,
                "target": row.target._asdict() if row.target else None,
                "verdict": row.verdict or None,
            }
            for section, rows in sections.items()
            for row in rows
        ],
        "measurements": {name: asdict(measured) for name, measured in measurements.items()},
    }
    path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")


def _format_row(row: Row) -> str:
    target = f"{row.target.relation} {row.target.bound:.3g}" if row.target else ""
    return f"  {row.name:<52}{row.ratio:>9.3f}   {target:<15}{row.verdict}".rstrip()


def _format_medians(samples: Mapping[str, list[float]]) -> str:
    return ", ".join(f"{_title(name)} {_format_time(median(own))}" for name, own in samples.items())


def _format_time(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def _title(contender: str) -> str:
    return BACKENDS[contender].title if contender in BACKENDS else contender


def _processor_name() -> str:
    # On Linux, `platform.processor()` names only the architecture.
    cpuinfo = Path("/proc/cpuinfo")
    match = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    return match[1] if match else platform.processor() or platform.machine()
