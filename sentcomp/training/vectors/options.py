"""What a vector model's recipe adds to the common options. Light to import, for `--help`."""

from dataclasses import dataclass

from ...evaluation.options import Condition
from ...sources.options import option
from ..run.options import AutoencoderOptions

BYTE_LEVEL_BPE = "byte-level-bpe"


@dataclass(frozen=True, kw_only=True)
class VectorOptions(AutoencoderOptions):
    free_on_resume = (*AutoencoderOptions.free_on_resume, "test_conditions")

    tokenizer: str | None = option(
        None, f"a folder, a Hub id, or {BYTE_LEVEL_BPE} to train one (default: the dataset's)"
    )
    max_train_sentences: int | None = option(None, "train on this many, spread over the split")
    test_conditions: list[dict] | None = option(
        None, "further tests at the end, such as '[{noise: 0.3}, {dtype: int8}]'"
    )
    tokens_per_batch: int | None = option(
        None, "in place of a fixed batch size: sentences of one length, or packed rows"
    )
    length_power: float = option(0.2, "draw a length in proportion to its tokens to this power")
    gated_positions: int | None = option(
        None, "train the paper's model in factors, giving so many positions units of their own"
    )
    row_length: int | None = option(
        None, "train the paper's model from a random start with Muon, on rows of so many tokens"
    )
    code_size: int = option(12, "with either of those, the numbers in a token's code")
    short_first: float = option(0.0, "with row_length, the share of the run with short sentences")
    first_length_limit: int = option(8, "the most tokens in a sentence as that share starts")
    last_length_limit: int = option(48, "and as it ends")
    muon_learning_rate: float = option(0.02, "for the layers' matrices, where Muon trains them")
    muon_momentum: float = option(0.95, "with row_length, Muon's momentum")
    muon_rank: int | None = option(
        None, "with row_length, the most directions in which a step moves a matrix (default: all)"
    )
    input_noise: str | None = option(
        None,
        "corrupt the encoder's input: BERT's masking, or BART's deletion or span infilling",
        choices=("mask", "delete", "infill"),
    )
    input_noise_rate: float = option(0.15, "the share of tokens that input_noise picks")
    key_learning_rate: float | None = option(
        None, "for positions and keys (default: learning_rate)"
    )
    projection_learning_rate: float | None = option(
        None, "for the rest outside the BertLayers (default: learning_rate)"
    )
    meaning_learning_rate: float | None = option(
        None, "for the meaning table (default: learning_rate)"
    )
    teacher_batch_size: int = option(128, "how many of them go with each batch")
    round_to_float16: bool = option(False, "round the final weights, which halves their file")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_range("max_train_sentences", "tokens_per_batch", minimum=1)
        self.check_range("gated_positions", "row_length", "code_size", minimum=2)
        self.check_range("first_length_limit", "last_length_limit", "muon_rank", minimum=1)
        self.check_range("short_first", "muon_momentum", minimum=0, maximum=1)
        self.check_range("teacher_sentences", "teacher_batch_size", minimum=1)
        self.check_range("key_learning_rate", "projection_learning_rate", minimum=0)
        self.check_range("meaning_learning_rate", "muon_learning_rate", minimum=0)
        self.check_range("input_noise_rate", minimum=0, maximum=1)
        self.conditions()

    def conditions(self) -> list[Condition]:
        """`test_conditions`, checked."""
        try:
            return [Condition(**each) for each in self.test_conditions or []]
        except TypeError as error:
            raise ValueError(
                "test_conditions takes noise, dtype, passes and without_layers"
            ) from error
