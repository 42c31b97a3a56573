"""A command as it is recorded in results, which get published: no token, and no private paths."""

import shlex
from collections.abc import Sequence
from pathlib import Path


def public_path(value: str) -> str:
    """An absolute path becomes relative to here, or else just its last part."""
    path = Path(value)
    if not path.is_absolute():
        return value
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else path.name


def recorded_command(program: str, arguments: Sequence[str]) -> str:
    words, secret_follows = [], False
    for argument in arguments:
        flag, equals, value = (
            argument.partition("=") if argument.startswith("--") else ("", "", argument)
        )
        is_secret = flag.replace("-", "_") == "__hub_token"
        if not is_secret and not secret_follows:
            words.append(flag + equals + public_path(value))
        secret_follows = is_secret and not equals
    return f"{program} {shlex.join(words)}".strip()
