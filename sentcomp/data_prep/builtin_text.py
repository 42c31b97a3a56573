"""Text that every Python installation has, for trying things without a download."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LICENCE = "python-2.0"


@contextmanager
def python_documentation() -> Iterator[str]:
    """A folder with one text file for each of the language reference's help topics."""
    from pydoc_data.topics import topics

    with tempfile.TemporaryDirectory() as folder:
        distinct_texts = dict.fromkeys(topics.values())
        for number, text in enumerate(distinct_texts):
            Path(folder, f"pydoc-{number:03d}.txt").write_text(text, "utf-8")
        yield folder
