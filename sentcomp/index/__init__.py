"""`Index`: documents as records in one SQLite file, to search by meaning and get back exactly."""

from .collection import Hit, Index

__all__ = ["Hit", "Index"]
