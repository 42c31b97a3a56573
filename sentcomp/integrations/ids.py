"""An index's ids may be ints, which other programs hand back as strings."""

import re

from ..index import Id, Index

_INT = re.compile("0|-?[1-9][0-9]{0,18}")


def stored_id(index: Index, given: Id) -> Id:
    """The int that `given` spells, if the index has that and not the string. Otherwise `given`."""
    spells_int = isinstance(given, str) and _INT.fullmatch(given)
    return int(given) if spells_int and given not in index and int(given) in index else given
