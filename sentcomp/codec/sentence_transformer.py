"""A model's `embed` in sentence-transformers' stock modules, so that it runs no code of ours."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

from ..configuration import SentCompConfig
from ..modeling_causal import CausalAutoencoder
from ..modeling_layers import LayerStack
from ..modeling_packed import PackedAutoencoder
from ..modeling_sentcomp import SentCompForReconstruction
from ..runtime.output import write_json

_BERT_FIELDS = (
    *("vocab_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"),
    *("hidden_act", "layer_norm_eps", "max_position_embeddings", "pad_token_id"),
    *("hidden_dropout_prob", "attention_probs_dropout_prob"),
)


def _bert(config: SentCompConfig, token_rows: torch.Tensor, stack: LayerStack) -> BertModel:
    """A stock BERT with this table and these layers, and no marks for position or segment."""
    shared = {name: getattr(config, name) for name in _BERT_FIELDS}
    bert = BertModel(BertConfig(hidden_size=token_rows.shape[1], **shared))
    bert.embeddings.word_embeddings.weight.copy_(token_rows)
    bert.embeddings.position_embeddings.weight.zero_()
    bert.embeddings.token_type_embeddings.weight.zero_()
    bert.encoder.layer.load_state_dict(torch.nn.ModuleList(stack.in_order).state_dict())
    return bert


def _write_dense(layer: torch.nn.Linear, folder: Path) -> None:
    sizes = {"in_features": layer.in_features, "out_features": layer.out_features, "bias": True}
    activation = {"activation_function": "torch.nn.modules.linear.Identity"}
    write_json(folder / "config.json", sizes | activation)
    save_file(layer.state_dict(prefix="linear."), folder / "model.safetensors")


@torch.no_grad()
def write_sentence_transformer(
    model: SentCompForReconstruction, tokenizer: PreTrainedTokenizerFast, folder: Path
) -> None:
    """Add the modules to a model's folder, if a stock BERT can give its search embedding."""
    config, design = model.config, model.autoencoder
    if isinstance(design, CausalAutoencoder):
        encoder = design.encoder
        bert = _bert(config, encoder.token_table.weight, encoder.stack)
        bert.embeddings.position_embeddings.weight.copy_(encoder.position_table.weight)
        bert.embeddings.LayerNorm.load_state_dict(encoder.norm.state_dict())
        _write_dense(encoder.projection, folder / "2_Dense")
        kinds = ["Transformer", "Pooling", "Dense", "Normalize"]
    elif isinstance(design, PackedAutoencoder) and config.meaning_size:
        bert = _bert(config, design.meaning_table(design.meaning_rows), design.encoder)
        kinds = ["Transformer", "Pooling", "Normalize"]
    else:
        return

    bert.save_pretrained(folder / "0_Transformer")
    tokenizer.save_pretrained(folder / "0_Transformer")
    limits = {"max_seq_length": config.max_position_embeddings, "do_lower_case": False}
    write_json(folder / "0_Transformer" / "sentence_bert_config.json", limits)
    pooling = {
        "word_embedding_dimension": bert.config.hidden_size,
        "pooling_mode_cls_token": config.num_hidden_layers > 0,
        "pooling_mode_mean_tokens": config.num_hidden_layers == 0,
    }
    write_json(folder / "1_Pooling" / "config.json", pooling)
    modules = [
        {
            "idx": index,
            "name": str(index),
            "path": f"{index}_{kind}",
            "type": f"sentence_transformers.models.{kind}",
        }
        for index, kind in enumerate(kinds)
    ]
    write_json(folder / "modules.json", modules)
