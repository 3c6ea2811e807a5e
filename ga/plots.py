"""Figures 1, 3, 4 and 5 of Arjona's paper, the search's progress, and a triangle plot."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .analysis import Reconstruction
from .curves import Curves
from .physics import LABELS, Temperature
from .report import columns, grid

PANELS = {"fig1": ("T", "beta"), "fig3": ("eta", "opacity"), "fig4": ("dalpha",)}
LCDM_LINE: dict[str, Any] = {"color": "C3", "linestyle": "--", "label": r"$\Lambda$CDM"}
DPI = 150


def write_plots(result: Reconstruction, redshifts: np.ndarray, root: Path, suffix: str) -> None:
    """The triangle plot is drawn from the chain at `root`, which must be there."""
    z = grid(result)
    best, band = result.best(z), result.band(z)
    T0 = result.lcdm.parameters[:1]
    lcdm = Temperature(z, T0 * (1 + z), T0, T0).quantities(result.epsilon)
    kind = "68% band" if isinstance(result.spread, Curves) else "path-integral band"
    figures = {}
    for name, quantities in PANELS.items():
        figures[name] = _figure(len(quantities))
        for axes, q in zip(figures[name].axes, quantities, strict=True):
            _panel(axes, result, q, np.array([z, best[q], *band[q], lcdm[q]]), ("GA", kind))
    T, error = result.fisher(z)
    figures["fig5"] = _figure(1)
    curves = np.array([z, T, T - error, T + error, lcdm["T"]])
    _panel(figures["fig5"].axes[0], result, "T", curves, ("Fisher fit", r"$1\sigma$ band"))
    if result.history is not None:
        figures["chi2"] = _convergence(result.history, result.lcdm.chi2)
    for name, figure in figures.items():
        figure.savefig(f"{root}_{name}.{suffix}", dpi=DPI)
    _triangle(redshifts, root, suffix)


def _figure(panels: int) -> Figure:
    figure = Figure(figsize=(5 * panels, 3.8), layout="constrained")
    figure.subplots(1, panels)
    return figure


def _panel(
    axes: Axes, result: Reconstruction, quantity: str, curves: np.ndarray, names: tuple[str, str]
) -> None:
    z, best, lower, upper, lcdm = curves
    axes.plot(z, best, color="black", label=names[0], zorder=3)
    axes.fill_between(z, lower, upper, color="0.82", label=names[1])
    axes.plot(z, lcdm, zorder=4, **LCDM_LINE)
    if quantity == "T":
        data = result.data
        axes.errorbar(data.x, data.y, data.sigma, fmt=".", color="0.4", lw=0.8, label="data")
    detail = {"T": " [K]", "dalpha": rf" for $\varepsilon = {result.epsilon:g}$"}.get(quantity, "")
    axes.set(xlabel="$z$", ylabel=f"${LABELS[quantity]}(z)${detail}")
    axes.margins(x=0.015)
    axes.legend(frameon=False, loc="upper left")


def _convergence(history: np.ndarray, chi2_lcdm: float) -> Figure:
    figure = _figure(2)
    generations = np.arange(1, history.shape[1] + 1)
    labels = (r"$\chi^2$ of each search's leader", r"$\chi^2$ + cost of complexity")
    for axes, values, label in zip(figure.axes, history.T, labels, strict=True):
        axes.plot(generations, values, drawstyle="steps-post", linewidth=1)
        axes.set(xscale="log", xlabel="generation", ylabel=label)
    figure.axes[0].legend(handles=[figure.axes[0].axhline(chi2_lcdm, **LCDM_LINE)], frameon=False)
    return figure


def _triangle(redshifts: np.ndarray, root: Path, suffix: str) -> None:
    """T0 and beta(0), then T and beta at up to three redshifts. The rest follow from T."""
    import matplotlib

    matplotlib.use("agg")  # GetDist draws through pyplot, which would look for a display
    from getdist import chains, loadMCSamples, plots

    chains.print_load_details = False
    shown = np.linspace(0, len(redshifts) - 1, 4).round()
    names = [c.name for c in columns(redshifts) if c.place in shown and c.quantity in ("T", "beta")]
    # A fixed, wide kernel: a few thousand samples do not resolve finer structure.
    smoothing = {"smooth_scale_1D": 0.3, "smooth_scale_2D": 0.4, "fine_bins_2D": 96}
    samples = loadMCSamples(str(root.absolute()), no_cache=True, settings=smoothing)
    plotter = plots.get_subplot_plotter(subplot_size=1.4)
    # Path-integral samples lie on a line, and GetDist would say so for every panel.
    logging.disable(logging.WARNING)
    try:
        plotter.triangle_plot(samples, names, filled=True)
    finally:
        logging.disable(logging.NOTSET)
    plotter.fig.savefig(f"{root}_triangle.{suffix}", dpi=DPI, bbox_inches="tight")
