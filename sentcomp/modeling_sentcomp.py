"""The model's class. Each design that it can hold is in a `modeling_*.py` file beside this one.

These files are copied into every checkpoint, so they import only torch, transformers and each
other, and always in the form `from .module import name`.
"""

import json
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput, can_return_tuple

from .configuration import SentCompConfig
from .modeling_design import IGNORED_LABEL
from .modeling_layers import Trace, add_noise
from .modeling_registry import design_for, load_design, save_design

# The options of `from_pretrained` that say where a checkpoint's files are.
_HUB_OPTIONS = ("revision", "code_revision", "token", "cache_dir", "local_files_only", "proxies")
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


@dataclass
class SentCompOutput(ModelOutput):
    """The loss, `(batch, length, vocabulary)` logits, and `(batch, hidden)` sentence vectors.

    `hidden_states` and `attentions` are the encoder's, and have the shapes that BERT's do.

    A feature-extraction pipeline takes the first key's value. So without labels that key is
    `last_hidden_state`: the vectors as `(batch, 1, hidden)`. It has no place in the tuple form,
    and `output[0]` is the logits.
    """

    last_hidden_state: Tensor | None = None
    loss: Tensor | None = None
    logits: Tensor | None = None
    pooler_output: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    decoder_hidden_states: tuple[Tensor, ...] | None = None
    decoder_attentions: tuple[Tensor, ...] | None = None

    def to_tuple(self) -> tuple[Any, ...]:
        return tuple(value for key, value in self.items() if key != "last_hidden_state")


@dataclass
class LongTextOutput(ModelOutput):
    """The vectors of texts that the encoder can read, but that are too long for the decoder."""

    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None

    @property
    def logits(self) -> NoReturn:
        raise ValueError("the input is over this model's limit for logits; split the sentence")

    def to_tuple(self) -> tuple[Any, ...]:
        return (self.logits,)


class SentCompForReconstruction(PreTrainedModel):
    """Turns a sentence's tokens into one vector, and that vector back into the tokens."""

    config: SentCompConfig
    config_class = SentCompConfig
    base_model_prefix = "autoencoder"
    supports_gradient_checkpointing = True
    _supports_sdpa = True

    def __init__(self, config: SentCompConfig) -> None:
        super().__init__(config)
        self.autoencoder = design_for(config)(config)
        self.post_init()
        if self.device.type != "meta":  # on meta, a checkpoint's weights are about to be loaded
            with torch.no_grad():
                self.autoencoder.start()

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | Path | None, *more: object, **options: Any
    ) -> Any:
        """Load a checkpoint. See `PreTrainedModel.from_pretrained` for arguments and results.

        Raises:
            ValueError: it has a design of its own that is not registered, and `trust_remote_code`
                is not true.
        """
        location, is_trusted = pretrained_model_name_or_path, options.pop("trust_remote_code", None)
        hub_options = {key: options[key] for key in _HUB_OPTIONS if key in options}
        config = options.get("config") or location
        if not isinstance(config, PreTrainedConfig):
            subfolder = options.get("subfolder", "")
            config = cls.config_class.from_pretrained(config, subfolder=subfolder, **hub_options)
        load_design(config, location, bool(is_trusted), **hub_options)
        loaded = super().from_pretrained(location, *more, **options)
        model = loaded[0] if options.get("output_loading_info") else loaded
        with torch.no_grad():
            model.autoencoder.finish_loading()
        return loaded

    def save_pretrained(self, save_directory: str | Path, *more: object, **options: object) -> None:
        """Save a checkpoint. See `PreTrainedModel.save_pretrained` for the arguments.

        Raises:
            NotADirectoryError: `save_directory` is a file, which transformers would only log.
        """
        if Path(save_directory).is_file():
            raise NotADirectoryError(f"{save_directory} is a file; a model is saved as a folder")
        if options.get("is_main_process", True):
            save_design(self.autoencoder, Path(save_directory))
        super().save_pretrained(save_directory, *more, **options)
        write_embedding_modules(Path(save_directory))

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, nn.Linear) and module.in_features < 128:
            # BERT's 0.02 suits a width of 768.
            init.normal_(module.weight, std=0.5 * module.in_features**-0.5)

    def get_input_embeddings(self) -> nn.Module:
        return self.autoencoder.token_table

    def get_encoder(self, modality: str | None = None) -> nn.Module:
        """A module whose `forward` is `encode`, for `torch.export` and `torch.onnx.export`."""
        return SentenceEncoder(self)

    def resize_token_embeddings(
        self,
        new_num_tokens: int | None = None,
        pad_to_multiple_of: int | None = None,
        mean_resizing: bool = True,
    ) -> nn.Module:
        """Add tokens to the end of the vocabulary, or remove some from there.

        Args:
            new_num_tokens: the new size. By default it stays as it is.
            pad_to_multiple_of: round the size up to a multiple of this.
            mean_resizing: unused. New rows always get the mean and the spread of the old ones.

        Returns:
            The table of input embeddings.

        Raises:
            ValueError: the model writes records, which depend on its vocabulary.
        """
        size = new_num_tokens or self.config.vocab_size
        size += -size % (pad_to_multiple_of or 1)
        if size != self.config.vocab_size:
            self.autoencoder.resize_vocabulary(size)
            self.config.vocab_size = size
        return self.get_input_embeddings()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        decoder_attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        **kwargs: object,
    ) -> SentCompOutput | LongTextOutput:
        """Encode the sentences, then decode them with their true lengths, as the paper does.

        Args:
            input_ids: `(batch, length)` token ids, with their special tokens, padded on the right.
            attention_mask: `(batch, length)`, 1 at real tokens. By default every token is real.
            labels: `(batch, length)` ids to score against, with -100 at the places to leave out.
            num_items_in_batch: the number of labels in a step that spans several batches.
            decoder_attention_mask: the labels' mask, if noise has changed the input's length.
            inputs_embeds: rows like those of `get_input_embeddings()`, in place of `input_ids`.
                A part of the model that has a table of its own reads the nearest tokens.
            output_hidden_states: also return what goes into and comes out of each layer.
            output_attentions: also return each layer's attention weights.

        Returns:
            The vectors as `pooler_output`, the `logits`, and with labels the `loss` per label.
            `logits` is `None` only in training mode under sampled softmax.
            Under `torch.no_grad()` and without labels, the causal design gives the vectors of
            texts of any length, and the limit applies only to their `logits`.

        Raises:
            ValueError: a sentence is empty, over the token limit, or padded on the left; or
                not exactly one of `input_ids` and `inputs_embeds` is given.
        """
        config, design = self.config, self.autoencoder
        input_ids = self._given_or_nearest_ids(input_ids, inputs_embeds)
        is_long = input_ids.shape[-1] > config.max_position_embeddings
        if is_long and design.encodes_any_length and labels is None and not torch.is_grad_enabled():
            vectors = self.encode(input_ids, attention_mask)
            return LongTextOutput(last_hidden_state=vectors[:, None], pooler_output=vectors)

        wanted = (
            config.output_hidden_states if output_hidden_states is None else output_hidden_states,
            config.output_attentions if output_attentions is None else output_attentions,
        )
        encoder_trace, decoder_trace = Trace(*wanted), Trace(*wanted)
        mask = self._checked_mask(input_ids, attention_mask)
        with encoder_trace.recording(design), self._looking_up(inputs_embeds):
            vectors = seen = design.encode(input_ids, mask)
        if decoder_attention_mask is not None:
            mask = self._checked_mask(decoder_attention_mask, decoder_attention_mask)
        if self.training and config.training_noise:
            levels = config.training_noise * (0.5 + torch.rand_like(vectors[:, :1]))
            seen = add_noise(vectors, levels, torch.randn_like(vectors))
        with decoder_trace.recording(design):
            loss, logits = design.reconstruct(seen, input_ids, mask, labels)
        if loss is not None and labels is not None:
            own_labels = (mask & (labels != IGNORED_LABEL)).sum().clamp(min=1)
            loss = loss / (own_labels if num_items_in_batch is None else num_items_in_batch)
        return SentCompOutput(
            last_hidden_state=vectors[:, None] if labels is None else None,
            loss=loss,
            logits=logits,
            pooler_output=vectors,
            hidden_states=encoder_trace.hidden_states(),
            attentions=encoder_trace.attentions(),
            decoder_hidden_states=decoder_trace.hidden_states(),
            decoder_attentions=decoder_trace.attentions(),
        )

    def encode(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
    ) -> Tensor:
        """Turn each sentence into one vector.

        Args:
            input_ids: `(batch, length)` token ids, with their special tokens, padded on the right.
            attention_mask: `(batch, length)`, 1 at real tokens. By default every token is real.
            token_type_ids: unused, and accepted because tokenizers return it.

        Returns:
            The `(batch, hidden_size)` vectors.

        Raises:
            ValueError: a sentence is empty, over the token limit, or padded on the left.
        """
        design = self.autoencoder
        mask = self._checked_mask(input_ids, attention_mask, design.encodes_any_length)
        return design.encode(input_ids, mask)

    def embed(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        """The meaning part of each vector, or all of it if there is none, at unit length.

        The arguments and errors are those of `encode`.
        """
        return F.normalize(self.encode(input_ids, attention_mask)[:, : self.config.projection_dim])

    @torch.no_grad()
    def decode(self, vectors: Tensor, lengths: Tensor | list[int] | None = None) -> Tensor:
        """Turn each vector back into its tokens.

        Args:
            vectors: `(batch, hidden_size)`, as `encode` returns them.
            lengths: each sentence's number of tokens, special ones included. By default it is
                read from the vector.

        Returns:
            The `(batch, longest)` token ids, padded, with their special tokens.

        Raises:
            ValueError: the vectors have the wrong shape or are not finite, or a length is
                missing or out of range.
        """
        vectors = checked_vectors(self, vectors)
        if lengths is not None:
            lengths = torch.as_tensor(lengths, dtype=torch.long, device=vectors.device)
            limit = self.config.max_position_embeddings
            if lengths.shape != (len(vectors),) or ((lengths < 1) | (lengths > limit)).any():
                raise ValueError(f"lengths must hold one number from 1 to {limit} for each vector")
        if not len(vectors):
            return vectors.new_empty(0, 0, dtype=torch.long)
        return self.autoencoder.decode(vectors, lengths).token_ids

    def _looking_up(self, rows: Tensor | None) -> AbstractContextManager[object]:
        """Meanwhile the token table gives these rows, whatever a design does with them."""
        if rows is None:
            return nullcontext()
        return self.autoencoder.token_table.register_forward_hook(lambda *_: rows)

    def _given_or_nearest_ids(self, input_ids: Tensor | None, rows: Tensor | None) -> Tensor:
        if rows is None and input_ids is not None:
            return input_ids
        if rows is None or input_ids is not None:
            raise ValueError("give either input_ids or inputs_embeds")
        table = self.autoencoder.token_table.weight.detach().float()
        return torch.stack([torch.cdist(own, table).argmin(1) for own in rows.detach().float()])

    def _checked_mask(
        self, input_ids: Tensor, attention_mask: Tensor | None, any_length: bool = False
    ) -> Tensor:
        if input_ids.ndim != 2:
            raise ValueError(f"input_ids must be (batch, length), not {tuple(input_ids.shape)}")
        mask = (torch.ones_like(input_ids) if attention_mask is None else attention_mask).bool()
        if input_ids.shape[1] > self.config.max_position_embeddings and not any_length:
            raise ValueError(
                f"the input has {input_ids.shape[1]} tokens, over this model's limit of "
                f"{self.config.max_position_embeddings}; split the sentence"
            )
        if torch.compiler.is_exporting():  # a graph cannot branch on its input's values
            return mask
        if not mask[:, :1].all() or (mask[:, 1:] & ~mask[:, :-1]).any():
            raise ValueError(
                "each sentence needs at least one token, and padding on the right only"
            )
        return mask


class SentenceEncoder(nn.Module):
    """A model's `encode` as a module's `forward`, which is what an exporter traces."""

    def __init__(self, model: SentCompForReconstruction) -> None:
        super().__init__()
        self.model, self.training = model, model.training

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        return self.model.encode(input_ids, attention_mask)


def write_embedding_modules(folder: Path) -> None:
    """Without these files, `SentenceTransformer` would average the logits."""
    for name, content in _SENTENCE_TRANSFORMER_FILES.items():
        (folder / name).write_text(json.dumps(content, indent=2) + "\n", "utf-8")


def checked_vectors(model: SentCompForReconstruction, vectors: Tensor) -> Tensor:
    """The vectors on the model's device and in its type, if they are fit to decode."""
    vectors = torch.as_tensor(vectors).to(model.device, model.dtype)
    if vectors.ndim != 2 or vectors.shape[1] != model.config.hidden_size:
        raise ValueError(
            f"vectors must have shape (n, {model.config.hidden_size}) for this model, "
            f"not {tuple(vectors.shape)}"
        )
    broken = (~vectors.isfinite().all(1)).nonzero()
    if len(broken):
        raise ValueError(f"vector {int(broken[0])} holds NaN or infinite values")
    return vectors


# Every saved checkpoint gets the model's files, and so loads without the package.
SentCompConfig.register_for_auto_class()
SentCompForReconstruction.register_for_auto_class("AutoModel")
