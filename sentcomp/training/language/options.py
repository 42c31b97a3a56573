"""What a language model's recipe adds to the common options. Light to import, for `--help`."""

from dataclasses import dataclass

from ...sources.options import option
from ..run.options import CommonOptions


@dataclass(frozen=True, kw_only=True)
class LanguageModelOptions(CommonOptions):
    start_option = "encoder"

    encoder: str = option(
        "sentcomp-small",
        "the frozen autoencoder, a folder or Hub id; the base recipes set sentcomp-base",
    )
    only_sources: list[str] | None = option(
        None, "use only these of the dataset's sources, in every split (default: all)"
    )
    core_learning_rate: float | None = option(
        None, "for the core and the projections around it (default: learning_rate)"
    )
    max_flops: float | None = option(
        None, "take as many steps as this much arithmetic pays for, the encoder's included"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_range("core_learning_rate", "max_flops", minimum=0)
