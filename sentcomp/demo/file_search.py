"""The page's first part: a visitor's text and files, their sizes, and a search of them.

`static/file_search.js` runs it in the browser, which names its texts in every request, and sends
the files again if the server has let them go. So no upload can expire.
"""

import base64
import functools
import html
from importlib.resources import files as package_files
from types import ModuleType

from ..codec import SentComp
from ..evaluation.sample_text import QUERIES, SENTENCES
from ..runtime.output import JsonObject
from .hits import show_hits
from .library import MOST_FILE_BYTES, Library
from .markup import MOST_IN_A_FIELD, check_text, note
from .sizes import show_sizes

_MOST_TABS = 8
_SEND_AGAIN = {"send_again": True}


def static_file(name: str) -> str:
    return (package_files(__package__) / "static" / name).read_text("utf-8")


def add_file_search(gradio: ModuleType, codec: SentComp) -> None:
    """Call it inside `gradio.Blocks`. The script calls the inner functions by their names."""
    library_of = functools.lru_cache(_MOST_TABS)(lambda tab: Library(codec))

    def read(upload: JsonObject) -> JsonObject:
        content = base64.b64decode(upload["base64"])
        try:
            key, warnings = library_of(upload["tab"]).add_file(upload["name"], content)
        except ValueError as error:
            return {"cause": str(error)}
        return {"key": key, "warnings": warnings}

    def sizes(request: JsonObject) -> str | JsonObject:
        library = library_of(request["tab"])
        try:
            return show_sizes(codec, library.pieces(request["text"], request["keys"]))
        except KeyError:
            return _SEND_AGAIN
        except ValueError as error:
            return note(f"Cannot store that: {error}.")

    def hits(request: JsonObject) -> str | JsonObject:
        library = library_of(request["tab"])
        try:
            check_text(request["query"], "the query", MOST_IN_A_FIELD)
            return show_hits(library.search(request["query"], request["text"], request["keys"]))
        except KeyError:
            return _SEND_AGAIN
        except ValueError as error:
            return note(f"Cannot search: {error}.")

    form = static_file("file_search.html").format(
        sample=html.escape("\n".join(SENTENCES)),
        query=html.escape(QUERIES[0]),
        most_bytes=MOST_FILE_BYTES,
    )
    script = static_file("file_search.js")
    gradio.HTML(form, js_on_load=script, server_functions=[read, sizes, hits])
