"""Models for the core's tests, made and saved without torch.

Usage, for the fuzzer: python tests/support/core_files.py MODEL_FOLDER ARRAY_FILE
"""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from sentcomp import SentComp
from sentcomp.records.shape import Shape

SPECIAL = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
PIECES = "the a ferry dog left river garden quiet north ##s ##ed ##y . , é".split()


def random_config(rng):
    """Sizes that are seldom round, so that every kind of padding gets used."""

    def between(least, most):
        return int(rng.integers(least, most + 1))

    heads, decoder_heads, vector_size = between(1, 3), between(1, 3), 8 * between(1, 4)
    return {
        "model_type": "sentcomp",
        "design": "causal",
        "format_version": 1,
        "vocab_size": len(SPECIAL) + len(PIECES),
        "bos_token_id": 2,
        "eos_token_id": 3,
        "hidden_size": vector_size,
        "max_position_embeddings": between(4, 50),
        "hidden_act": str(rng.choice(["gelu", "relu"])),
        "layer_norm_eps": float(rng.choice([1e-12, 1e-3])),
        "num_hidden_layers": between(0, 2),
        "num_attention_heads": heads,
        "encoder_hidden_size": heads * between(3, 37),
        "intermediate_size": int(rng.choice([between(1, 90), 1100])),
        "num_decoder_layers": between(0, 2),
        "num_decoder_heads": decoder_heads,
        "decoder_hidden_size": decoder_heads * between(1, 37),
        "decoder_intermediate_size": int(rng.choice([between(1, 90), 1024])),
        "embedding_size": vector_size + between(0, 20),
        "num_common_tokens": between(1, 19),
        "token_block_size": between(5, 140),
    }


def _random_tensors(shape, rng):
    tensors, scales = {}, {}
    for side, sizes in (("encoder", shape.encoder_sizes()), ("decoder", shape.decoder_sizes())):
        for name, size in sizes.items():
            name = f"autoencoder.{side}.{name}"
            if name.endswith("slot_of"):
                tensors[name] = rng.permutation(size[0]).astype(np.int32)
            elif len(size) == 1:
                is_gain = name.lower().endswith("norm.weight")
                tensors[name] = rng.normal(is_gain, 0.3, size).astype(np.float16)
            else:
                tensors[name] = rng.integers(-127, 128, size).astype(np.int8)
                tensors[name][:, 0] = 127  # as rounding leaves it
                spread = 1 if "table" in name else size[1] ** -0.5
                powers = 2.0 ** np.round(np.log2(spread / 100))
                scales[name] = (rng.integers(128, 256, size[0]) / 128 * powers).astype(np.float16)
    # Bytes are rare and forms plain, as in a trained model, so that text is coded and not raw.
    decoder = "autoencoder.decoder"
    tensors[f"{decoder}.symbol_bias"][tensors[f"{decoder}.slot_of"][: shape.vocabulary]] += 6
    row_scales = np.concatenate([scales[name] for name in sorted(scales)])
    return tensors | {"autoencoder.row_scales": row_scales}


def write_random_model(folder, seed):
    rng = np.random.default_rng(seed)
    config = random_config(rng)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(_random_tensors(Shape.of(config), rng), folder / "model.safetensors")
    vocabulary = {piece: number for number, piece in enumerate([*SPECIAL.values(), *PIECES])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.add_special_tokens(list(SPECIAL.values()))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = SPECIAL | {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def write_array_file(weights, path):
    """See core/tests/array_file.hpp."""
    settings = {
        name: np.array([value], np.int32 if isinstance(value, int) else np.float32)
        for name, value in weights.shape._asdict().items()
        if not isinstance(value, str)
    }
    groups = {"settings": settings, "encoder": weights.encoder, "decoder": weights.decoder}
    with path.open("wb") as file:
        for group, arrays in groups.items():
            for name, array in arrays.items():
                line = [f"{group}/{name}", array.dtype, array.ndim, *array.shape]
                file.write(f"{' '.join(map(str, line))}\n".encode() + array.tobytes())
    return path


if __name__ == "__main__":
    write_array_file(SentComp.from_pretrained(sys.argv[1]).records.weights, Path(sys.argv[2]))
