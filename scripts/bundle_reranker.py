"""Put the cross-encoder in the package, with int8 matrices under the names that the core uses.

Usage: python scripts/bundle_reranker.py
"""

import re

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from sentcomp.records.reranker import FOLDER, POSITIONS, TOKENIZER
from sentcomp.records.weights import Arrays, scales_name
from sentcomp.runtime.weights import WEIGHTS, add_checksums

SOURCE = "cross-encoder/ms-marco-MiniLM-L6-v2"
_NAMES = {
    "bert.embeddings.word_embeddings": "token_table",
    "bert.embeddings.position_embeddings": "position_table",
    "bert.embeddings.token_type_embeddings": "type_table",
    "bert.embeddings.LayerNorm": "norm",
    "bert.encoder.layer": "stack.layers",
    "bert.pooler.dense": "projection",
    "classifier": "head",
}


def converted(tensors: Arrays) -> Arrays:
    arrays = {
        re.sub("|".join(_NAMES), lambda match: _NAMES[match[0]], name): tensor
        for name, tensor in tensors.items()
        if tensor.dtype.kind == "f"
    }
    arrays["position_table.weight"] = arrays["position_table.weight"][:POSITIONS]
    arrays["head.weight"] = arrays["head.weight"][0]
    for name, matrix in list(arrays.items()):
        if matrix.ndim == 2:
            scales = np.abs(matrix).max(1) / 127
            arrays[name] = np.rint(matrix / scales[:, None]).astype(np.int8)
            arrays[scales_name(name)] = scales
    return arrays


def main() -> None:
    theirs = Tokenizer.from_file(hf_hub_download(SOURCE, "tokenizer.json"))
    if theirs.get_vocab() != Tokenizer.from_file(str(TOKENIZER)).get_vocab():
        raise ValueError(f"{SOURCE} does not have the vocabulary of sentcomp-base")
    FOLDER.mkdir(exist_ok=True)
    save_file(converted(load_file(hf_hub_download(SOURCE, WEIGHTS))), FOLDER / WEIGHTS)
    add_checksums(FOLDER)


if __name__ == "__main__":
    main()
