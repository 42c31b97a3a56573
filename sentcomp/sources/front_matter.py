"""The YAML at the top of a note, as fields that a filter can compare."""

import re
from contextlib import suppress
from typing import Any

from .cells import as_json

_BLOCK = re.compile(r"---[ \t]*[\r\n](.{0,16384}?[\r\n])(?:---|\.\.\.)[ \t]*(?![^\r\n])", re.DOTALL)


def front_matter(text: str) -> dict[str, Any]:
    """Empty if it is not a YAML mapping: a note may open with a rule."""
    if block := _BLOCK.match(text):
        import yaml

        with suppress(yaml.YAMLError, ValueError, RecursionError, AttributeError):
            # A few aliases can stand for billions of values.
            if not any(isinstance(token, yaml.AliasToken) for token in yaml.scan(block[1])):
                fields = as_json(yaml.safe_load(block[1]))
                return {key: value for key, value in fields.items() if value is not None}
    return {}
