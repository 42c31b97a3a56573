"""`SentComp`: text to vectors and back."""

import functools
import hashlib
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedTokenizerFast

from ._storage import restore, store
from ._token_codec import decode_ids, encode_ids
from .configuration import SentCompConfig
from .data_prep.tokenization import detokenize, fingerprint, load_tokenizer, plain_backend, tokenize
from .modeling_sentcomp import SentCompForReconstruction
from .runtime.hardware import best_device
from .runtime.terminal import excerpt, first_line, progress

AutoConfig.register(SentCompConfig.model_type, SentCompConfig, exist_ok=True)
AutoModel.register(SentCompConfig, SentCompForReconstruction, exist_ok=True)

_BUNDLED = Path(__file__).parent / "pretrained"
_DEFAULT_MODEL = "sentcomp-small"
_SENTENCES_PER_CHUNK = 4096
# float32 rounds a score by about 1e-7 of its terms, and a few layers multiply that by ten or so.
_SAFE_MARGIN = 1e-4
_LONGEST_PIECE = 2000  # characters; a longer one is cut before it is even tokenised
_SURROGATE = re.compile("[\ud800-\udfff]")


class SentComp:
    """Turns sentences into vectors, and those vectors back into the sentences.

    >>> codec = SentComp.from_pretrained()
    >>> codec.decode(codec.encode("It rained."))
    'It rained.'
    """

    def __init__(
        self, model: SentCompForReconstruction, tokenizer: PreTrainedTokenizerFast
    ) -> None:
        self.model = model.eval()
        self.tokenizer = tokenizer
        self._backend = plain_backend(tokenizer)

    @classmethod
    def from_pretrained(
        cls,
        name_or_path: str | os.PathLike[str] = _DEFAULT_MODEL,
        *,
        device: str | torch.device | None = None,
        revision: str | None = None,
        token: str | bool | None = None,
    ) -> Self:
        """Load a bundled model, a folder or a Hub id, onto a GPU if there is one."""
        location = _locate(name_or_path)
        hub_options: dict[str, Any] = {"revision": revision, "token": token}
        try:
            settings, _ = PreTrainedConfig.get_config_dict(location, **hub_options)
            if settings.get("model_type") != SentCompConfig.model_type:
                raise ValueError(
                    f"{name_or_path}: is not a sentcomp model; train one, or name another"
                )
            model, report = SentCompForReconstruction.from_pretrained(
                location, dtype=torch.float32, output_loading_info=True, **hub_options
            )
        except (OSError, SafetensorError) as error:
            raise OSError(f"{name_or_path}: cannot load a model ({first_line(error)})") from error
        if report["missing_keys"]:
            raise ValueError(f"{name_or_path}: its weights do not match its config.json")
        return cls(model.to(device or best_device()), load_tokenizer(location, **hub_options))

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write the weights, the tokenizer, and the code that loads them without this package."""
        weights = self.model.state_dict()
        halved = {name: x.half() if x.is_floating_point() else x for name, x in weights.items()}
        lossless = all((halved[name] == x).all() for name, x in weights.items())
        # config.json still names the model's own type, and so that is what they load as.
        self.model.save_pretrained(folder, state_dict=halved if lossless else weights)
        self.tokenizer.save_pretrained(folder)

    def encode(self, sentences: str | Iterable[str]) -> np.ndarray:
        """A float32 row for each sentence, in order. A single string gives a single vector."""
        texts = _checked_texts(sentences)
        vectors = np.empty((len(texts), self.model.config.hidden_size), np.float32)
        for chunk in _chunks("Encoding", len(texts)):
            places = (f"sentence {index}" for index in itertools.count(chunk.start))
            vectors[chunk] = encode_ids(
                self.model, self._tokenize_within_limit(texts[chunk], places)
            )
        return vectors[0] if isinstance(sentences, str) else vectors

    def decode(self, vectors: Any) -> Any:
        """A list of sentences, from the vectors alone. A single vector gives a single string."""
        array = self._checked_array(vectors)
        rows = np.atleast_2d(array)
        texts: list[str] = []
        for chunk in _chunks("Decoding", len(rows)):
            texts += self._decode_rows(rows[chunk])
        return texts[0] if array.ndim == 1 else texts

    def embed(self, sentences: str | Iterable[str]) -> np.ndarray:
        """The meaning part of each vector at unit length, so that a dot product is a cosine."""
        if not self.model.config.meaning_size:
            warnings.warn("this model has no meaning part; using its whole vector", stacklevel=2)
        return self._meaning_of(self.encode(sentences))

    def compress(self, text: str) -> np.ndarray:
        """A row for each piece of `text`, each checked to decode exactly. See `decompress`."""
        from .data_prep.sentences import cut_at_sentences  # NLTK is slow to import

        if not isinstance(text, str):
            raise TypeError(f"compress takes one string, not {type(text).__name__}")
        _checked_texts(text)
        parts = [np.empty((0, self.model.config.hidden_size), np.float32)]
        with progress("Compressing", len(text), "characters") as bar:
            for vectors, characters in self._exact_vectors(cut_at_sentences(text)):
                parts.append(vectors)
                bar.update(characters)
        return np.concatenate(parts)

    def decompress(self, vectors: Any) -> str:
        """The text that `compress` was given."""
        return "".join(self.decode(vectors))

    @functools.cached_property
    def _fingerprint(self) -> str:
        """Names these weights and this tokenizer, wherever they were loaded from."""
        return _weights_fingerprint(self.model, fingerprint(self.tokenizer))

    def _decode_rows(self, vectors: np.ndarray) -> list[str]:
        return detokenize(self._backend, decode_ids(self.model, vectors).token_ids)

    def _meaning_of(self, vectors: np.ndarray) -> np.ndarray:
        meaning = vectors[..., : self.model.config.meaning_size or None]
        return meaning / np.linalg.norm(meaning, axis=-1, keepdims=True).clip(min=1e-12)

    def _tokenize_within_limit(self, texts: list[str], places: Iterable[str]) -> list[list[int]]:
        sentences = tokenize(self._backend, texts)
        limit = self.model.config.max_position_embeddings
        if max(map(len, sentences), default=0) > limit:
            for place, text, ids in zip(places, texts, sentences, strict=False):
                if len(ids) > limit:
                    raise ValueError(
                        f"{place} ({excerpt(text)}) has {len(ids)} tokens, over this model's limit "
                        f"of {limit}; split it, or compress it as running text"
                    )
        return sentences

    def _checked_array(self, vectors: Any) -> np.ndarray:
        width = self.model.config.hidden_size
        if isinstance(vectors, torch.Tensor):
            vectors = vectors.detach().cpu().float()
        try:
            array = np.asarray(vectors)
            if array.dtype == object and array.ndim == 1:  # a pandas column of arrays
                array = np.array(array.tolist())
        except ValueError as error:
            raise ValueError(f"every vector must have {width} numbers, and these differ") from error
        if array.dtype.kind not in "fiu":
            raise TypeError(
                f"vectors must hold numbers; got a {type(vectors).__name__} that does not"
            )
        if array.shape == (0,):
            array = array.reshape(0, width)
        if array.ndim not in (1, 2) or array.shape[-1] != width:
            raise ValueError(
                f"vectors must have width {width} for this model, not shape {array.shape}; "
                "decode takes the output of encode, not of embed"
            )
        with np.errstate(over="ignore"):
            array = np.ascontiguousarray(array, np.float32)
        broken = np.flatnonzero(~np.isfinite(array).all(axis=-1))
        if len(broken):
            raise ValueError(f"vector {broken[0]} holds NaN or infinite values")
        return array

    def _round_trips(self, texts: list[str], vectors: np.ndarray, dtype: str) -> list[bool]:
        """Whether each vector, once stored as `dtype`, gives its text back on any processor."""
        decoded = decode_ids(self.model, restore(*store(vectors, dtype)))
        returned = detokenize(self._backend, decoded.token_ids)
        return [
            text == back and margin > _SAFE_MARGIN
            for text, back, margin in zip(texts, returned, decoded.margins, strict=True)
        ]

    def _exact_vectors(
        self, pieces: Iterable[str], dtype: str = "float32"
    ) -> Iterator[tuple[np.ndarray, int]]:
        """Vectors that decode to the pieces joined, and how many characters each batch covers."""
        short = (part for piece in pieces for part in _cut(piece, len(piece) // _LONGEST_PIECE + 1))
        while batch := list(itertools.islice(short, _SENTENCES_PER_CHUNK // 4)):
            yield np.stack(self._encode_or_cut(batch, dtype)), sum(map(len, batch))

    def _encode_or_cut(self, pieces: list[str], dtype: str) -> list[np.ndarray]:
        limit = self.model.config.max_position_embeddings
        pending: dict[tuple[int, ...], str] = {(index,): x for index, x in enumerate(pieces)}
        done: dict[tuple[int, ...], np.ndarray] = {}  # the keys sort into the text's order
        while pending:
            tokens = dict(
                zip(pending, tokenize(self._backend, list(pending.values())), strict=True)
            )
            fitting = [key for key in pending if len(tokens[key]) <= limit]
            vectors = encode_ids(self.model, [tokens[key] for key in fitting])
            exact = self._round_trips([pending[key] for key in fitting], vectors, dtype)
            done.update(itertools.compress(zip(fitting, vectors, strict=True), exact))
            failed = {key: text for key, text in pending.items() if key not in done}
            for text in failed.values():
                if len(text) == 1:
                    raise ValueError(
                        f"this model cannot give {text!r} back exactly; use {_DEFAULT_MODEL}, "
                        "or another with a byte-level tokenizer"
                    )
            pending = {
                (*key, index): part
                for key, text in failed.items()
                for index, part in enumerate(_cut(text, len(tokens[key]) // limit + 2))
            }
        return [done[key] for key in sorted(done)]


def _weights_fingerprint(model: torch.nn.Module, paired_with: str) -> str:
    """`paired_with` is the fingerprint of what the weights need: a tokenizer, or an encoder."""
    digest = hashlib.sha256(paired_with.encode())
    for _, tensor in sorted(model.state_dict().items()):
        digest.update(tensor.float().cpu().numpy().astype("<f4").tobytes())
    return digest.hexdigest()[:16]


def _is_bundled(name: object) -> bool:
    return name in [each.name for each in _BUNDLED.glob("*")]


def _locate(name_or_path: str | os.PathLike[str]) -> str:
    """A folder or Hub id. A bundled model's name always means that model, wherever we run."""
    name = os.fspath(name_or_path)
    if _is_bundled(name_or_path):
        return str(_BUNDLED / name)
    path = Path(name)
    if not path.is_dir() and (len(path.parts) != 2 or path.parent.exists()):
        raise FileNotFoundError(f"{name}: no such model folder; a Hub id looks like owner/name")
    return name


def _checked_texts(sentences: str | Iterable[str]) -> list[str]:
    if isinstance(sentences, bytes | Mapping | Set) or not isinstance(sentences, Iterable):
        raise TypeError(f"expected a string or a list of strings, not {type(sentences).__name__}")
    texts = [sentences] if isinstance(sentences, str) else list(sentences)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"sentence {index} is {type(text).__name__}, not a string")
        if not text.isascii() and (match := _SURROGATE.search(text)):
            raise ValueError(
                f"sentence {index} holds a lone surrogate at character {match.start()}, so it is "
                "not Unicode text; decode its source with the right encoding"
            )
    return texts


def _chunks(description: str, count: int) -> Iterator[slice]:
    if count <= _SENTENCES_PER_CHUNK // 16:  # even a hidden bar costs as much as a few sentences
        yield slice(0, count)
        return
    with progress(description, count, "sentences") as bar:
        for start in range(0, count, _SENTENCES_PER_CHUNK):
            yield slice(start, start + _SENTENCES_PER_CHUNK)
            bar.update(min(_SENTENCES_PER_CHUNK, count - start))


def _cut(text: str, parts: int) -> list[str]:
    """About `parts` pieces of like size, each cut before a space where one is near."""
    size = -(-len(text) // parts)
    cuts = [0]
    for end in range(size, len(text), size):
        space = text.rfind(" ", end - size // 4, end + 1)
        cuts.append(space if space > cuts[-1] else end)
    return [text[start:end] for start, end in itertools.pairwise([*cuts, len(text)])]
