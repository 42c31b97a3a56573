"""How large and how deep a file may be. docs/data.md states these."""

MAX_ROW_CHARACTERS = 32_000_000  # ten times War and Peace
MAX_NESTING = 200
