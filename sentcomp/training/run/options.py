"""What a recipe sets beyond the model and `TrainingArguments`. Light to import, for `--help`."""

import math
from dataclasses import dataclass
from typing import ClassVar

from ...sources.options import SplitOptions, option


@dataclass(frozen=True, kw_only=True)
class CommonOptions(SplitOptions):
    """What every kind of run has. Each kind adds its own options in a subclass."""

    # Options that leave the weights as they are, and so may differ when a run resumes.
    free_on_resume: ClassVar[tuple[str, ...]] = (
        "license",
        "model_license",
        "demo_steps",
        "max_eval_sentences",
        "max_test_sentences",
        "threads",
    )
    start_option: ClassVar[str] = "model"  # the option that names a model to build on

    data: list[str] | None = option(
        None, "a prepared dataset, or sources to prepare (default: Python's own documentation)"
    )
    license: str | None = option(None, "the licence of the text in --data, for the model card")
    model_license: str | None = option(None, "the licence of the weights, for the model card")
    demo_steps: int | None = option(None, "max_steps when there is no --data")
    max_eval_sentences: int | None = option(2000, "validation sentences to score during training")
    max_test_sentences: int | None = option(
        None, "test sentences to score at the end (default: all)"
    )
    table_learning_rate: float | None = option(None, "for token tables (default: learning_rate)")
    decay_fraction: float = option(0.6, "share of the run that warmup_stable_decay spends decaying")
    threads: int | None = option(None, "CPU threads for each process (default: its share of cores)")

    def __post_init__(self) -> None:
        self.check_range("demo_steps", "table_learning_rate", minimum=0)
        self.check_range("max_eval_sentences", "max_test_sentences", "threads", minimum=1)
        self.check_range("decay_fraction", minimum=0, maximum=1)

    @property
    def inputs(self) -> list[str | None]:
        """What the run reads: its text, and any model that it builds on."""
        return [*(self.data or []), getattr(self, self.start_option)]

    def check_range(self, *names: str, minimum: float, maximum: float = math.inf) -> None:
        """Raise a `ValueError` if one of these options is set, and is out of range or NaN."""
        for name in names:
            value = getattr(self, name)
            if value is not None and not value >= minimum:
                raise ValueError(f"{name} is {value}; it must be at least {minimum}")
            if value is not None and value > maximum:
                raise ValueError(f"{name} is {value}; it must be at most {maximum}")


@dataclass(frozen=True, kw_only=True)
class AutoencoderOptions(CommonOptions):
    """What the runs of vector models and record models share."""

    free_on_resume = (*CommonOptions.free_on_resume, "pairs", "trust_remote_code")

    model: str | None = option(None, "a checkpoint to fine-tune, such as sentcomp-small")
    trust_remote_code: bool = option(
        False, "run the code of --model's own design, if it has one", action="store_true"
    )
    pairs: str | None = option(None, "a file of scored sentence pairs to test on at the end")
    teacher: str | None = option(None, "a sentence-transformers model to distil meaning from")
    teacher_sentences: int = option(100_000, "most sentences to ask the teacher about")
