"""The paper's Table 4, counted from the real model and set beside what the paper prints."""

from typing import cast

import torch

from ..configuration import SentCompConfig
from ..modeling_paper import PaperAutoencoder
from ..modeling_sentcomp import SentCompForReconstruction
from . import paper


def _count(module: torch.nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())


def _parts(width: int) -> dict[str, int]:
    models = {}
    for depth in paper.DEPTHS:
        config = SentCompConfig(hidden_size=width, num_hidden_layers=depth)
        with torch.device("meta"):
            models[depth] = cast(PaperAutoencoder, SentCompForReconstruction(config).autoencoder)
    return {
        "Token table": _count(models[1].token_table),
        **{f"Body, ℓ = {depth}": _count(model.encoder) for depth, model in models.items()},
        "Head": _count(models[1].head),
        "Length head": _count(models[1].length_head),
        **{f"Whole model, ℓ = {depth}": _count(model) for depth, model in models.items()},
    }


def count_parameters() -> dict[str, dict[str, dict[str, int]]]:
    """Under "parameters", the size of each part at each of the paper's widths."""
    return {"parameters": {str(width): _parts(width) for width in paper.WIDTHS}}


def size_rows(results: dict[str, dict[str, dict[str, int]]]) -> list[list[str]]:
    by_width = results["parameters"]
    header = ["Millions"]
    for width in by_width:
        header += [f"d = {width}", "Paper"]
    rows = [header]
    for part in next(iter(by_width.values())):
        printed = paper.MILLIONS_OF_PARAMETERS.get(part)
        row = [part]
        for index, counts in enumerate(by_width.values()):
            row += [f"{counts[part] / 1e6:.2f}", f"{printed[index]:.2f}" if printed else ""]
        rows.append(row)
    return rows
