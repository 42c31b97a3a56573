"""`Index`: documents in one SQLite file, to search by meaning and words and get back exactly."""

from .api import Index
from .query.hits import Hit

__all__ = ["Hit", "Index"]
