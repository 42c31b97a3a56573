"""What other libraries need from the model: exporters, pipelines and sentence-transformers."""

import json
import traceback
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

_PIPELINE_CALL = ("transformers.pipelines.feature_extraction", "_forward")
# One module, the folder's own model, whose `embed` gives the embedding.
_SENTENCE_TRANSFORMER_FILES = {
    "modules.json": [
        {"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"}
    ],
    "sentence_bert_config.json": {
        "modality_config": {"text": {"method": "embed", "method_output_name": None}},
        "module_output_name": "sentence_embedding",
    },
}


class SentenceEncoder(nn.Module):
    """A model's `encode` as a module's `forward`, which is what an exporter traces."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model, self.training = model, model.training

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        return self.model.encode(input_ids, attention_mask)


def is_extracting_features() -> bool:
    """Whether `pipeline("feature-extraction")` is the caller.

    It takes a model's first output, and neither its arguments nor the config say who is asking.
    """
    if torch.compiler.is_compiling():
        return False
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return any((x.f_globals.get("__name__"), x.f_code.co_name) == _PIPELINE_CALL for x in frames)


def write_embedding_modules(folder: Path) -> None:
    """Without these files, `SentenceTransformer` would average the logits."""
    for name, content in _SENTENCE_TRANSFORMER_FILES.items():
        (folder / name).write_text(json.dumps(content, indent=2) + "\n", "utf-8")
