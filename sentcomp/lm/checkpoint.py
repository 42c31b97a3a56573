"""A new language model's config, and the files that a trained one is saved as."""

import functools
from pathlib import Path
from typing import cast

from ..codec import SentComp
from ..codec.causal import CausalCodec
from ..codec.tokens import model_fingerprints
from ..hub.export import RESULTS, read_results, share_weights
from ..hub.publish import Publication
from ..modeling_causal import FORMS
from ..runtime.bundled import bundled_folder
from ..runtime.output import JsonObject, write_json
from ..runtime.weights import add_checksums
from .card import model_card
from .configuration import SentenceLMConfig
from .encoders import ENCODER, load_encoder
from .loading import load_model
from .modeling import SentenceLMModel


def config_for(name: str, encoder: SentComp, settings: JsonObject) -> SentenceLMConfig:
    """The config with these settings, for the encoder that was loaded from `name`."""
    (first, last), padding = encoder.tokenizer("")["input_ids"], encoder.tokenizer.pad_token_id
    theirs = encoder.model.config
    if theirs.writes_records and settings.get("head") != "decoder":
        raise ValueError(
            f"{name}: its vectors hold meaning and not wording, which this head needs; "
            "use --recipe base-sentence, or --encoder sentcomp-small"
        )
    if settings.get("head") == "decoder" and not theirs.writes_records:
        raise ValueError(f"{name}: has no decoder to serve as a head; use --encoder sentcomp-base")
    derived = {
        "vocab_size": theirs.vocab_size,
        "vector_size": theirs.hidden_size,
        "token_limit": theirs.max_position_embeddings,
        "pad_token_id": padding,
        "bos_token_id": first,
        "eos_token_id": last,
        "encoder_name": name if bundled_folder(name) else None,
        "encoder_weights": encoder.tokens.fingerprint,
    }
    if encoder.writes_records:
        codec = cast(CausalCodec, encoder.tokens)
        decoder, ((end, end_form),) = codec.design.decoder, codec.speller.spell("")
        derived |= {
            "vocab_size": len(decoder.symbol_bias) * FORMS,
            "reading_size": decoder.output.out_features,
            "row_size": decoder.row_size,
            "pad_token_id": padding * FORMS,
            "bos_token_id": end * FORMS,
            "eos_token_id": end * FORMS + end_form,
            "format_version": 2,
        }
    return SentenceLMConfig(**settings, **derived)


def fingerprint(model: SentenceLMModel) -> str:
    return model_fingerprints(model, [model.config.encoder_weights])[0]


def write_card_and_encoder(
    model: SentenceLMModel, results: JsonObject | None, folder: Path, name: str
) -> None:
    if not model.config.encoder_name:
        model.encoder.save_pretrained(folder / ENCODER)
    (folder / "README.md").write_text(model_card(model.config, results, name), "utf-8")


def write_model(
    model: SentenceLMModel, results: JsonObject | None, folder: Path, name: str
) -> None:
    """Weights, tokenizer, encoder and card. `name` is what the card's usage code loads."""
    weights = model.state_dict()
    if model.config.has_decoder_head and all(x.equal(x.half().float()) for x in weights.values()):
        weights = {key: weight.half() for key, weight in weights.items()}
    model.save_pretrained(folder, state_dict=weights)
    add_checksums(folder)
    model.encoder.tokenizer.save_pretrained(folder)
    write_card_and_encoder(model, results, folder, name)
    share_weights(folder)
    if results:
        write_json(folder / RESULTS, results)


def find_publication(folder: Path) -> Publication:
    """For publishing, with the record of the run if that made these very weights."""
    model = load_model(folder, None, None)
    model.use_encoder(load_encoder(model.config))
    results = read_results(folder, [fingerprint(model)])
    return Publication(folder, "model", functools.partial(write_model, model, results))
