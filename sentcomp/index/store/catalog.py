"""`Catalog`: every document and origin of an index, in memory, to be found by id or by name."""

from collections import defaultdict
from collections.abc import Iterable

from .entries import Document, Id, Origin


class Catalog:
    """The documents of an origin that is `gone` are kept, but have no place in `by_id`."""

    def __init__(self, origins: Iterable[Origin], gone: set[int]) -> None:
        self.origins = {origin.number: origin for origin in origins}
        self.gone = gone
        self.by_name = {x.name: x.number for x in self.origins.values() if x.number not in gone}
        self.documents: dict[int, Document] = {}  # by their first passages, oldest first
        self.by_id: dict[Id, Document] = {}
        self.lost_documents = self.lost_origins = 0  # through damage
        self._of_origin: dict[int, dict[int, Document]] = defaultdict(dict)
        self._highest_int: int | None = None  # `None` if there is none, or it is not known

    def origin_of(self, document: Document) -> Origin | None:
        return self.origins.get(document.origin or 0)

    def is_orphan(self, document: Document) -> bool:
        """Whether damage has taken its origin, and with it any name that it had."""
        return document.origin is not None and document.origin not in self.origins

    def id_of(self, document: Document) -> Id:
        return document.id_given(self.origin_of(document))

    def documents_of(self, origin: Origin) -> list[Document]:
        return list(self._of_origin.get(origin.number, {}).values())

    def has_documents(self, origin: Origin) -> bool:
        return bool(self._of_origin.get(origin.number))

    def holds_anything(self, origin: Origin) -> bool:
        return self.has_documents(origin) or bool(origin.original)

    def is_visible(self, document: Document) -> bool:
        return document.origin not in self.gone and not self.is_orphan(document)

    def ids(self) -> list[Id]:
        """Oldest first."""
        return [self.id_of(each) for each in self.documents.values() if self.is_visible(each)]

    def next_int(self) -> int:
        if self._highest_int is None:
            self._highest_int = max((x for x in self.by_id if isinstance(x, int)), default=None)
        return 0 if self._highest_int is None else self._highest_int + 1

    def can_show(self, origin: Origin) -> bool:
        """Whether its name and its documents' ids are free, or are its own already."""
        holders = (self.by_id.get(each.id_given(origin)) for each in self.documents_of(origin))
        return self.by_name.get(origin.name, origin.number) == origin.number and all(
            not holder or holder.origin == origin.number for holder in holders
        )

    def add(self, document: Document) -> None:
        self.documents[document.first] = document
        if document.origin is not None:
            self._of_origin[document.origin][document.first] = document
        self._show(document)

    def remove(self, document: Document) -> None:
        self._hide(document)
        del self.documents[document.first]
        if document.origin is not None:
            del self._of_origin[document.origin][document.first]

    def put_origin(self, origin: Origin, is_gone: bool) -> None:
        """Its documents follow it, if it has a new name or has gone or come back."""
        old = self.origins.get(origin.number)
        was = (old.name, old.id, old.number in self.gone) if old else None
        following = self.documents_of(origin) if was != (origin.name, origin.id, is_gone) else []
        for document in following:
            self._hide(document)
        if old:
            self.remove_origin(old)
        self.origins[origin.number] = origin
        if is_gone:
            self.gone.add(origin.number)
        else:
            self.by_name[origin.name] = origin.number
        for document in following:
            self._show(document)

    def remove_origin(self, origin: Origin) -> None:
        if origin.number not in self.gone:
            del self.by_name[origin.name]
        self.gone.discard(origin.number)
        del self.origins[origin.number]

    def _show(self, document: Document) -> None:
        if self.is_visible(document):
            key = self.id_of(document)
            self.by_id[key] = document
            if isinstance(key, int) and self._highest_int is not None:
                self._highest_int = max(self._highest_int, key)

    def _hide(self, document: Document) -> None:
        if self.is_visible(document):
            key = self.id_of(document)
            del self.by_id[key]
            if key == self._highest_int:
                self._highest_int = None
