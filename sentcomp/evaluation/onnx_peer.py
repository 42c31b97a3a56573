"""The teacher at its fastest on a CPU: int8 under ONNX Runtime, as vector stores run it."""

import functools
import timeit
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from ..records.codec import unit_length
from ..runtime.batches import length_batches
from ..runtime.extras import require
from ..runtime.hardware import thread_count
from ..runtime.terminal import first_line
from .peer import Embed

INT8_MINILM = "Xenova/all-MiniLM-L6-v2"

_MOST_TOKENS = 256  # as in the teacher's own settings
_TOKENS_PER_BATCH = (64, 256, 1024)  # the fastest of these is used
_TRIAL_TEXTS = 128


def _find(name: str, file: str) -> str:
    try:
        if Path(name).is_dir():
            return str(Path(name, file).resolve(strict=True))
        return hf_hub_download(name, file)
    except (OSError, ValueError) as error:
        raise FileNotFoundError(
            f"{name}: no {file} in such a folder or Hub repository ({first_line(error)})"
        ) from error


class _OnnxEmbedder:
    def __init__(self, name: str) -> None:
        runtime = require("onnxruntime", "compare")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # in others' turns
        self._session = runtime.InferenceSession(_find(name, "onnx/model_quantized.onnx"), options)
        self._tokenizer = Tokenizer.from_file(_find(name, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)

    def embed(self, texts: list[str], tokens_per_batch: int) -> np.ndarray:
        sentences = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(texts)]
        lengths = np.array(list(map(len, sentences)))
        vectors: dict[int, np.ndarray] = {}
        for batch in length_batches(lengths, tokens_per_batch):
            is_real = np.arange(lengths[batch].max()) < lengths[batch, None]
            ids = np.zeros(is_real.shape, np.int64)
            ids[is_real] = np.concatenate([sentences[index] for index in batch])
            mask = is_real.astype(np.int64)
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            hidden = self._session.run(None, inputs)[0]
            vectors |= dict(zip(batch.tolist(), (hidden * is_real[..., None]).sum(1), strict=True))
        return unit_length(np.array([vectors[index] for index in range(len(texts))]))


def onnx_embedding(name: str, texts: list[str]) -> Embed:
    """The mean-pooled model in a folder or Hub repository, with batches that suit these texts.

    Raises:
        ModuleNotFoundError: ONNX Runtime is not installed.
        FileNotFoundError: it has no `onnx/model_quantized.onnx` or no `tokenizer.json`.
    """
    embedder, sample = _OnnxEmbedder(name), texts[:_TRIAL_TEXTS]
    ways = [functools.partial(embedder.embed, tokens_per_batch=x) for x in _TOKENS_PER_BATCH]
    return min(ways, key=lambda way: min(timeit.repeat(lambda: way(sample), number=1, repeat=3)))
