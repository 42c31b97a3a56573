"""A model's encoder as an ONNX file, for runtimes that have no torch."""

import logging
import warnings
from pathlib import Path

import torch

from ..modeling_sentcomp import SentCompForReconstruction
from ..runtime.terminal import first_line, logger

_ONNX_FILE = "onnx/encoder_model.onnx"


def _export(model: SentCompForReconstruction) -> "torch.onnx.ONNXProgram":
    limit = model.config.max_position_embeddings
    free_sizes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=limit)}
    input_ids = torch.zeros(3, 2, dtype=torch.long)  # a size of 1 would be taken as fixed
    # The exporter reports on its own internals, which a user can do nothing about.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model.get_encoder(),
            (input_ids, torch.ones_like(input_ids)),
            input_names=["input_ids", "attention_mask"],
            output_names=["vectors"],
            dynamic_shapes=(free_sizes, free_sizes),
            verbose=False,
        )
    assert program is not None
    return program


def write_onnx_encoder(model: SentCompForReconstruction, folder: Path) -> None:
    """Add the file to a model's folder. If the exporter fails, warn: the model is whole without."""
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass  # slow to import

    logger.info("exporting the encoder to ONNX")
    try:
        program = _export(model)
    except torch.onnx.OnnxExporterError as error:
        logger.warning(f"{_ONNX_FILE} is left out ({first_line(error.__cause__ or error)})")
        return
    ClearMetadataAndDocStringPass()(program.model)  # stack traces, with this machine's paths
    (folder / _ONNX_FILE).parent.mkdir(exist_ok=True)
    program.save(folder / _ONNX_FILE)
