"""`Index`: documents in one SQLite file, to search by meaning and words and get back exactly."""

from .api import Index
from .folders.extract import Extracted
from .folders.listing import Entry
from .folders.summary import Updated
from .query.excerpts import Excerpt, File
from .query.hits import Hit, Hits
from .store.entries import Id
from .store.index_file import NEAREST_NAME, is_index, nearest_index
from .store.model import Model
from .store.verification import Verified

__all__ = [
    "NEAREST_NAME",
    "Entry",
    "Excerpt",
    "Extracted",
    "File",
    "Hit",
    "Hits",
    "Id",
    "Index",
    "Model",
    "Updated",
    "Verified",
    "is_index",
    "nearest_index",
]
