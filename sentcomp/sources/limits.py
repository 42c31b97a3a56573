"""How large and how deep a file may be. docs/data.md states these."""

MAX_ROW_CHARACTERS = 32_000_000  # ten times War and Peace
MAX_NESTING = 200  # of folders and of JSON
MAX_HTML_NESTING = 5000  # and attributes of one tag; a page that never closes its tags gets deep
MAX_XML_NODES = 2_000_000
MAX_HEADER_CHARACTERS = 2**16
MAX_READER_BYTES, MAX_READER_SECONDS = 3 * 2**30, 600  # for one PDF or office file
MAX_DOCUMENT_BYTES = 128 * 2**20  # unpacked, without its pictures
MAX_UNPACKED_BYTES = 256 * 2**20  # of any other file that is held in memory
USUAL_EXPANSION = 20  # prose shrinks about 3 times


def stream_limit(size: int) -> int:
    """For a file that is never held whole, where a corpus of many gigabytes is no fault."""
    return max(MAX_UNPACKED_BYTES, USUAL_EXPANSION * size)


def check_unpacked(name: str, unpacked: int, limit: int) -> None:
    if unpacked > limit:
        cause = f"unpacks to over the limit of {limit >> 20:,} MiB; split it, or save it as text"
        raise ValueError(f"{name}: {cause}" if name else cause)
