"""The report's charts, as SVG. Their words are left to the page, which keeps them text."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.special import stdtr

from cdro.core.arrays import Floats

BINS = 50
PALETTE = [to_hex(mpl.colormaps["tab20"](n)) for n in (*range(0, 20, 2), *range(1, 20, 2))]


class Chart(NamedTuple):
    title: str
    svg: io.BytesIO
    legend: dict[str, str]  # each name's colour


def histogram(title: str, scores: Mapping[str, Floats], components: Floats) -> Chart:
    """One outline for each set of `scores`, under the curve of their mixture."""
    everything = np.concatenate(list(scores.values()))
    edges = np.histogram_bin_edges(everything, BINS)
    with _chart(title, list(scores), "position along the CAV", "images") as (chart, axes):
        for name, own in scores.items():
            counts, colour = np.histogram(own, edges)[0], chart.legend[name]
            axes.stairs(counts, edges, fill=True, fc=(colour, 0.25), ec=colour, lw=1.2)
        weight, centre, scale, tails = components.T[:, :, None]
        below = (weight * stdtr(tails, (edges - centre) / scale)).sum(axis=0)
        axes.plot((edges[1:] + edges[:-1]) / 2, np.diff(below) * len(everything), "k--", lw=1)
        axes.set_ylim(0.6, 2 * len(everything))
        axes.set_yscale("log")  # or the rare groups would not show
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
    return chart


def curves(title: str, unit: str, lines: Mapping[str, tuple[list[int], list[float]]]) -> Chart:
    with _chart(title, list(lines), "step", unit) as (chart, axes):
        for name, (steps, values) in lines.items():
            axes.plot(steps, values, ".-", color=chart.legend[name], markersize=3)
    return chart


def tradeoff(points: list[tuple[float, float, float]], chosen: float) -> Chart:
    """Each point has a value of dro.tradeoff, and its average and worst-group accuracy."""
    names, labels = ["dro.tradeoff", f"this model, at {chosen:g}"], ("average, %", "worst group, %")
    places = {share: (100 * average, 100 * worst) for share, average, worst in points}
    with _chart("On validation", names, *labels) as (chart, axes):
        axes.plot(*zip(*places.values(), strict=True), ".-", color=chart.legend[names[0]])
        axes.plot(*places[chosen], "o", color=chart.legend[names[1]])
        for place, share in {places[share]: share for share in (1, 0.6, 0.3, 0)}.items():
            axes.annotate(f"{share:g}", place, (4, 4), textcoords="offset points")
        axes.margins(0.12)
    return chart


@contextmanager
def _chart(title: str, names: list[str], x: str, y: str) -> Iterator[tuple[Chart, Axes]]:
    legend = {name: PALETTE[number % len(PALETTE)] for number, name in enumerate(names)}
    chart = Chart(title, io.BytesIO(), legend)
    with mpl.rc_context({"svg.hashsalt": "cdro", "font.size": 10}):
        figure = Figure((4.4, 2.7))
        axes = figure.add_axes((0.18, 0.18, 0.78, 0.78), xlabel=x, ylabel=y)
        axes.spines[["top", "right"]].set_visible(False)
        axes.locator_params(nbins=5)
        yield chart, axes
        figure.savefig(chart.svg, format="svg", metadata={"Date": None, "Creator": None})
