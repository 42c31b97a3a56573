"""Converting an index of an older format into a draft of today's. Nothing else knows those formats.

Damage is carried over: the draft's counts show what could not be read.
"""

from ..coding import Coder
from ..database import Database
from ..state import StateTables
from . import format_1, format_2


def model_of(database: Database) -> tuple[str, str]:
    """The name and the fingerprint of the weights that wrote an index of any format."""
    with database.reading():
        match database.format():
            case 1:
                return format_1.model_of(database)
            case 2:
                state = format_2.read_state(database)
                return state["model"], state["weights"]
        today = StateTables(database).read_state()
        return today.model, today.weights


def converted(database: Database, coder: Coder, is_to_keep: bool) -> Database:
    """A draft. Unless it `is_to_keep`, no time is spent on making it small."""
    draft = Database(database.path, is_draft=True)
    try:
        with database.reading():
            if database.format() == 1:
                format_1.convert(database, draft, coder, is_to_keep)
            else:
                format_2.convert(database, draft)
    except BaseException:
        draft.close()
        raise
    return draft
