"""`Index`: documents in one SQLite file, to search by meaning and words and get back exactly."""

from .api import Index
from .folders.extract import Extracted
from .folders.listing import Entry
from .folders.summary import Updated
from .query.hits import Hit
from .store.entries import Id
from .store.index_file import NEAREST_NAME, is_index, nearest_index
from .store.model import Model
from .store.verification import Verified

__all__ = [
    "NEAREST_NAME",
    "Entry",
    "Extracted",
    "Hit",
    "Id",
    "Index",
    "Model",
    "Updated",
    "Verified",
    "is_index",
    "nearest_index",
]
