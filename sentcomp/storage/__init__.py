"""The files that hold encoded text."""
