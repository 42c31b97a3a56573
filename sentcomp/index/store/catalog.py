"""`Catalog`: every document and origin of an index, in memory, to be found by id or by name."""

from collections import defaultdict
from collections.abc import Iterable

from .entries import Document, Id, Origin


def _labels(origin: Origin) -> tuple:
    return origin.name, origin.id, origin.has_long_ids, origin.is_gone


class Catalog:
    """The documents of an origin that is gone are kept, but have no place in `by_id`."""

    def __init__(self, origins: dict[int, Origin], documents: Iterable[Document]) -> None:
        self.origins = origins
        self.by_name = {x.name: x for x in origins.values() if not x.gone}
        self.documents = {each.first: each for each in documents}  # oldest first
        self.by_id = {self.id_of(x): x for x in self.documents.values() if self.is_visible(x)}
        self.lost_documents = self.lost_origins = 0  # through damage
        self._of_origin: dict[int, dict[int, Document]] = defaultdict(dict)
        for document in self.documents.values():
            if document.origin is not None:
                self._of_origin[document.origin][document.first] = document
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
        origin = self.origin_of(document)
        return not origin.gone if origin else document.origin is None

    def ids(self) -> list[Id]:
        """Oldest first."""
        return [self.id_of(each) for each in self.documents.values() if self.is_visible(each)]

    def count_added(self) -> int:
        """How many documents have no origin."""
        return len(self.documents) - sum(map(len, self._of_origin.values()))

    def next_int(self) -> int:
        if self._highest_int is None:
            self._highest_int = max((x for x in self.by_id if isinstance(x, int)), default=None)
        return 0 if self._highest_int is None else self._highest_int + 1

    def can_show(self, origin: Origin) -> bool:
        """Whether its name and its documents' ids are free, or are its own already."""
        holders = (self.by_id.get(each.id_given(origin)) for each in self.documents_of(origin))
        return self.by_name.get(origin.name, origin).number == origin.number and all(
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

    def put_origin(self, origin: Origin) -> None:
        """Its documents follow it, if it gives them other ids or has gone or come back."""
        old = self.origins.get(origin.number)
        following = self.documents_of(origin) if old and _labels(old) != _labels(origin) else []
        for document in following:
            self._hide(document)
        if old and not old.gone:
            del self.by_name[old.name]
        self.origins[origin.number] = origin
        if not origin.gone and self.by_name.setdefault(origin.name, origin) is not origin:
            raise ValueError(f"two files would have the name {origin.name!r}")
        for document in following:
            self._show(document)

    def remove_origin(self, origin: Origin) -> None:
        if not self.origins.pop(origin.number).gone:
            del self.by_name[origin.name]

    def _show(self, document: Document) -> None:
        if self.is_visible(document):
            key = self.id_of(document)
            if self.by_id.setdefault(key, document) is not document:
                raise ValueError(f"two documents would have the id {key!r}")
            if isinstance(key, int) and self._highest_int is not None:
                self._highest_int = max(self._highest_int, key)

    def _hide(self, document: Document) -> None:
        if self.is_visible(document):
            key = self.id_of(document)
            del self.by_id[key]
            if key == self._highest_int:
                self._highest_int = None
