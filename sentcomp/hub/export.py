"""The files of a model or dataset as a stranger downloads them."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import cast

import torch
from transformers import BertConfig, BertModel

from ..codec import SentComp
from ..data_prep.dataset import MANIFEST, TOKENIZER_FOLDER, PreparedDataset
from ..data_prep.options import SPLITS
from ..modeling_packed import PackedAutoencoder
from ..runtime.output import JsonObject, flush_to_disk, remove, write_json
from .cards import dataset_card, write_model_card

Writer = Callable[[Path, str], None]  # fills a folder, given the name that its card should use

RESULTS = "results.json"
_ENCODER_FOLDER, _POOLING_FOLDER = "0_Transformer", "1_Pooling"
_BERT_FIELDS = (
    *("vocab_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"),
    *("hidden_act", "layer_norm_eps", "max_position_embeddings", "pad_token_id"),
    *("hidden_dropout_prob", "attention_probs_dropout_prob"),
)


@torch.no_grad()
def _meaning_as_bert(codec: SentComp) -> BertModel:
    """The meaning encoder as a stock `BertModel`, whose leading token is the meaning part."""
    config, ours = codec.model.config, cast(PackedAutoencoder, codec.model.autoencoder)
    shared = {name: getattr(config, name) for name in _BERT_FIELDS}
    bert = BertModel(BertConfig(hidden_size=config.meaning_size, **shared))
    bert.embeddings.word_embeddings.weight.copy_(ours.meaning_table(ours.meaning_rows))
    bert.embeddings.position_embeddings.weight.zero_()
    bert.embeddings.token_type_embeddings.weight.zero_()
    bert.encoder.layer.load_state_dict(torch.nn.ModuleList(ours.encoder.in_order).state_dict())
    return bert


def _write_sentence_transformer(codec: SentComp, folder: Path) -> None:
    """Only stock modules, so that `SentenceTransformer(folder)` runs no code of ours."""
    config = codec.model.config
    _meaning_as_bert(codec).save_pretrained(folder / _ENCODER_FOLDER)
    codec.tokenizer.save_pretrained(folder / _ENCODER_FOLDER)
    limits = {"max_seq_length": config.max_position_embeddings, "do_lower_case": False}
    write_json(folder / _ENCODER_FOLDER / "sentence_bert_config.json", limits)
    pooling = {
        "word_embedding_dimension": config.meaning_size,
        "pooling_mode_cls_token": config.num_hidden_layers > 0,
        "pooling_mode_mean_tokens": config.num_hidden_layers == 0,
    }
    write_json(folder / _POOLING_FOLDER / "config.json", pooling)
    stages = {
        "Transformer": _ENCODER_FOLDER,
        "Pooling": _POOLING_FOLDER,
        "Normalize": "2_Normalize",
    }
    modules = [
        {
            "idx": index,
            "name": str(index),
            "path": path,
            "type": f"sentence_transformers.models.{kind}",
        }
        for index, (kind, path) in enumerate(stages.items())
    ]
    write_json(folder / "modules.json", modules)


def share_weights(folder: Path) -> None:
    for path in folder.rglob("*.safetensors"):  # that library lets only the owner read its files
        shutil.copymode(folder / "config.json", path)


def write_model(codec: SentComp, results: JsonObject | None, folder: Path, name: str) -> None:
    """Weights, tokenizer, code and card. `name` is what the card's usage code loads."""
    codec.save_pretrained(folder)
    if codec.model.config.meaning_size:
        _write_sentence_transformer(codec, folder)
    share_weights(folder)
    write_model_card(results, folder, name, has_meaning=bool(codec.model.config.meaning_size))
    if results:
        write_json(folder / RESULTS, results)


def read_results(folder: str | Path, fingerprints: list[str]) -> JsonObject | None:
    """The record of the run that made these very weights, if it lies beside them."""
    path = Path(folder, RESULTS)
    results = json.loads(path.read_text("utf-8")) if path.is_file() else None
    return results if results and results["model"]["weights"] in fingerprints else None


def save_finished_run(write: Writer, folder: Path) -> None:
    """Add the model to a run's folder. `results.json` comes last, and marks the run finished."""
    draft = folder / ".finishing"
    remove(draft)
    write(draft, f"path/to/{folder.resolve().name}")
    flush_to_disk(draft)
    last = ("config.json", RESULTS)  # without the first, nothing loads the folder as a model
    for path in sorted(draft.iterdir(), key=lambda x: (x.name in last, x.name == RESULTS)):
        remove(folder / path.name)
        path.replace(folder / path.name)
    draft.rmdir()


def write_dataset(
    dataset: PreparedDataset,
    folder: Path,
    name: str,
    copy: Callable[[str, str], object] = shutil.copy,
) -> None:
    """The splits, tokenizer, manifest and card. `copy` puts each data file in its place."""
    for split in SPLITS:
        dataset.split(split)  # refuses a damaged one
    for part in (*SPLITS, TOKENIZER_FOLDER):
        shutil.copytree(dataset.folder.resolve() / part, folder / part, copy_function=copy)
    write_json(folder / MANIFEST, dataset.manifest)
    (folder / "README.md").write_text(dataset_card(dataset.manifest, name), "utf-8")
