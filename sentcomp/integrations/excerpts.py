"""Reading a part of a long document, without decoding the rest of it."""

import bisect
from typing import NamedTuple

from ..index import Index
from ..index.query.hits import Fetcher, checked_texts_of
from ..index.store.entries import Id
from ..index.text.cutting import Landmarks
from ..index.text.passages import line_end_of


class Excerpt(NamedTuple):
    text: str
    start: int  # in characters of `Index.searched_text`
    line: int  # of its first character, from 1, counted as a hit's is
    has_more: bool  # the document goes on after it


def read_excerpt(index: Index, key: Id, start: int, end: int) -> Excerpt:
    """`index.searched_text(key)[start:end]`. It raises as that does."""
    with index.file.reading() as reader:
        if key not in index:
            text, offset, line = index.searched_text(key), 0, 1
            line_end, marks = line_end_of(text), Landmarks()
        else:
            document = reader.catalog.by_id[key]
            fetch, numbers = Fetcher(index.file, reader, context=0).fetch, document.numbers

            def start_of(number: int) -> int:
                return fetch(number).stored.start

            first = bisect.bisect_right(numbers, start, key=start_of) - 1
            stop = bisect.bisect_right(numbers, end, key=start_of)
            passages = list(map(fetch, numbers[first:stop]))
            text = "".join(checked_texts_of(index.file, passages))
            offset, line = passages[0].stored.start, passages[0].stored.line
            line_end, marks = (
                document.line_end,
                Landmarks(
                    lines=tuple(
                        (x.stored.start + at, n) for x in passages for at, n in x.stored.lines
                    )
                ),
            )
    if marks.lines:  # the words of markup, whose lines are those of the file
        line = marks.lines_within(start, start + 1)[0][1]
    else:
        line += text.count(line_end, 0, start - offset)
    return Excerpt(text[start - offset : end - offset], start, line, end < offset + len(text))
