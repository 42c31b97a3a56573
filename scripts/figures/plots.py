"""The docs' plots. Each is saved under its function's name."""

from matplotlib.figure import Figure

from sentcomp.evaluation import paper
from sentcomp.evaluation.corpus import length_histograms
from sentcomp.evaluation.figure import new_figure
from sentcomp.evaluation.reconstruction.plot import accuracy_by_length
from sentcomp.evaluation.reconstruction.scoring import LengthScore
from sentcomp.hub.cards import card_plot

from .results import accuracy_given_length, cell, load


def fast_by_length() -> Figure:
    return card_plot(load("fast"))


def full_size_by_length() -> Figure:
    names = ("paper-muon", "paper-quick")
    return accuracy_by_length([(load(x)["test"]["by_length"], x, ".-") for x in names])


def corpus_lengths() -> Figure:
    return length_histograms(load("stats"))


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


def miniature_by_length() -> Figure:
    curves = []
    for depth in paper.DEPTHS:
        columns = cell(load("miniature"), num_hidden_layers=depth)["by_length"]
        points = zip(columns["length"], columns["sentences"], columns["accuracy"], strict=True)
        rows = [
            LengthScore(length=length, sentences=sentences, accuracy=accuracy)
            for length, sentences, accuracy in points
        ]
        curves.append((rows, f"ℓ = {depth}", ".-"))
    return accuracy_by_length(curves)


def accuracy_by_compute() -> Figure:
    figure = new_figure(7, 3.6)
    axes = figure.subplots()
    for name in ("fast", "paper-quick", "paper-muon", "paper"):
        training = load(name)["training"]
        steps, scores = zip(*training["validation_weighted_accuracy"], strict=True)
        flops = [training["flops"] * step / training["steps"] for step in steps]
        axes.plot(flops, [100 * x for x in scores], ".-", label=name)
    axes.set(xscale="log", xlabel="Training FLOPs", ylabel="Weighted accuracy (%)", ylim=(-3, 103))
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    return figure


PLOTS = (
    fast_by_length,
    full_size_by_length,
    corpus_lengths,
    miniature_grid,
    miniature_by_length,
    accuracy_by_compute,
)
