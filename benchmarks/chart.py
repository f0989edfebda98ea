"""The training speed-ups as a bar chart."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from benchmarks.backends import BACKENDS, PEERS
from benchmarks.training import RUN, RUN_STEPS, Measurements

_COLOURS = ["#0072b2", "#e69f00", "#009e73"]  # Distinct under colour blindness.


def draw(measurements: Mapping[str, Measurements], path: Path) -> None:
    """Write an SVG with a panel for `run` and one for `run_steps`."""
    figure = Figure(figsize=(9, 1.4 + 0.65 * len(measurements)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, contender in zip(panels, (RUN, RUN_STEPS)):
        _draw_panel(axes, measurements, contender)
    panels[0].set_yticks(range(len(measurements)), list(measurements))
    panels[0].invert_yaxis()
    bars, names = panels[0].get_legend_handles_labels()
    figure.legend(bars, names, loc="outside upper center", ncols=len(PEERS), frameon=False)
    figure.supxlabel("Training steps per second, as a multiple of the peer's", size="medium")
    # Without a date and random ids, equal figures give equal files.
    with rc_context({"svg.hashsalt": "benchmarks", "svg.fonttype": "none"}):
        figure.savefig(path, format="svg", metadata={"Date": None})


def _draw_panel(axes: Axes, measurements: Mapping[str, Measurements], contender: str) -> None:
    results = list(measurements.values())
    peers = [peer for peer in PEERS if peer in results[0].step_seconds]
    for index, (peer, colour) in enumerate(zip(peers, _COLOURS)):
        height = 0.8 / len(peers)
        speedups = [measured.speedup(contender, over=peer) for measured in results]
        bars = axes.barh(
            [row + (index + 0.5) * height - 0.4 for row in range(len(results))],
            [speedup - 1 for speedup in speedups],  # Bars grow from parity, in either direction.
            height,
            left=1,
            color=colour,
            label=f"against {BACKENDS[peer].title}",
        )
        axes.bar_label(bars, [_times(speedup) for speedup in speedups], padding=2, size="small")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    axes.set_title(f"Session.{contender}")
    axes.spines[["top", "right"]].set_visible(False)


def _times(speedup: float) -> str:
    return f"{speedup:.1f}×" if speedup < 10 else f"{speedup:,.0f}×"
