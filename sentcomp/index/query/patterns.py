"""`Pattern`: a user's regular expression, which cannot hang a search by backtracking."""

from collections.abc import Iterator
from contextlib import suppress

from ...runtime.terminal import excerpt

_MOST_SECONDS_PER_LINE = 2


class Pattern:
    def __init__(self, source: str) -> None:
        """Raises `ValueError` if it is not a regular expression."""
        import regex  # it reads what `re` does, and has a timeout

        try:
            self._compiled = regex.compile(source)
        except (regex.error, OverflowError, RecursionError) as error:
            raise ValueError(f"{excerpt(source)} is not a regular expression ({error})") from None

    def first(self, line: str) -> slice | None:
        """Where it first matches. Raises `ValueError` if that takes too long to tell."""
        try:
            match = self._compiled.search(line, timeout=_MOST_SECONDS_PER_LINE)
        except TimeoutError:
            raise ValueError(
                f"{excerpt(self._compiled.pattern)} takes too long on the line {excerpt(line)}; "
                "simplify it, above all where one repeat is inside another"
            ) from None
        return slice(*match.span()) if match else None

    def spans(self, line: str) -> Iterator[slice]:
        """The matches to mark in a hit: all, or as many as there is time for."""
        with suppress(TimeoutError):
            for match in self._compiled.finditer(line, timeout=_MOST_SECONDS_PER_LINE):
                yield slice(*match.span())
