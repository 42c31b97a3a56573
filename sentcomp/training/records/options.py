"""What a record model's recipe adds to the common options. Light to import, for `--help`."""

from dataclasses import dataclass

from ...sources.options import option
from ..run.options import AutoencoderOptions


@dataclass(frozen=True, kw_only=True)
class RecordOptions(AutoencoderOptions):
    free_on_resume = (*AutoencoderOptions.free_on_resume, "credits")

    credits: list[str] | None = option(None, "whose text --data holds, for the model card")
    teacher_layers: list[int] | None = option(None, "its layers that the encoder starts from")
    teacher_weights: dict[str, float] | None = option(
        None, "how often to ask about each source, such as '{books: 0.25}' (default: 1)"
    )
    encoder_steps: int = option(0, "steps that train the encoder, before max_steps for the decoder")
    encoder_tokens_per_batch: int = option(3072, "the size of the encoder's batches")
    encoder_learning_rate: float = option(5e-4, "for the encoder")
    tokens_per_batch: int = option(4096, "the size of the decoder's batches")
    muon_learning_rate: float = option(0.01, "for the matrices in the decoder's layers")
    share_without_signs: float = option(0.2, "share of texts that the decoder gets no signs for")
    step_limit: int | None = option(None, "most steps that num_train_epochs may come to")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_range("teacher_sentences", "step_limit", minimum=1)
        self.check_range("tokens_per_batch", "encoder_tokens_per_batch", minimum=1)
        self.check_range("encoder_steps", "encoder_learning_rate", "muon_learning_rate", minimum=0)
        self.check_range("share_without_signs", minimum=0, maximum=1)
        if not all(weight > 0 for weight in (self.teacher_weights or {}).values()):
            raise ValueError(f"teacher_weights is {self.teacher_weights}; each must be above 0")
        if self.model and (self.teacher or self.encoder_steps):
            raise ValueError(
                "fine-tuning keeps the encoder, so that its vectors still match; leave out "
                "teacher and encoder_steps, or use --recipe finetune"
            )
        if not self.model and not self.teacher:
            raise ValueError("a record model starts from a teacher; name one with --teacher")
