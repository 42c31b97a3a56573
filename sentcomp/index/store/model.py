"""The model of an index, from whatever the user gave for it."""

import os
from typing import TYPE_CHECKING, TypeAlias

from ...records.codec import RecordCodec
from ...records.locating import find_stored
from ...runtime.bundled import RECORD_MODEL

if TYPE_CHECKING:
    from ...codec import SentComp

Model: TypeAlias = "str | os.PathLike[str] | SentComp | RecordCodec"


def record_codec(model: Model) -> RecordCodec:
    """Later changes to a loaded model's weights do not reach it."""
    if isinstance(model, RecordCodec):
        return model
    if isinstance(model, str | os.PathLike):
        if stored := find_stored(model, None, None):
            return stored.records
    elif not hasattr(model, "writes_records"):
        raise TypeError(f"a model is a name, a folder or a SentComp, not {type(model).__name__}")
    elif model.writes_records:
        return model.records
    raise ValueError(
        f"an index needs a model that writes records, such as {RECORD_MODEL}; load an unfinished "
        "checkpoint of one with `SentComp.from_pretrained` first"
    )
