"""The docs' plots. Each is saved under its function's name."""

from matplotlib.figure import Figure

from sentcomp.evaluation.figure import new_figure
from sentcomp.evaluation.reconstruction.plot import accuracy_by_length

from .results import accuracy_given_length, cell, load


def full_size_by_length() -> Figure:
    names = ("paper-muon", "paper-quick")
    return accuracy_by_length([(load(x)["test"]["by_length"], x, ".-") for x in names])


def miniature_grid() -> Figure:
    sweep = load("miniature")
    depths, multipliers, widths = sweep["axes"].values()
    figure = new_figure(9, 3.1)
    for axes, width in zip(figure.subplots(1, len(widths), sharey=True), widths, strict=True):
        for multiplier in multipliers:
            scores = [
                accuracy_given_length(
                    cell(sweep, num_hidden_layers=x, multiplier=multiplier, hidden_size=width)
                )
                for x in depths
            ]
            axes.plot(depths, scores, ".-", label=f"m = {multiplier}".replace("inf", "∞"))
        axes.set(title=f"d = {width}", xlabel="Layers on each side, ℓ", xticks=depths)
        axes.grid(alpha=0.25)
    figure.axes[0].set(ylabel="Weighted accuracy (%)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


PLOTS = (full_size_by_length, miniature_grid)
