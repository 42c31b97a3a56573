"""What `sentcomp index` was asked to do, checked before anything is changed."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from ...runtime.terminal import describe_error, logger
from ...sources.decoding import standard_name
from ...sources.finding import check_has_columns, copy_of_pipe, open_sources
from ...sources.globs import matcher
from ...sources.kinds import is_document
from ...sources.readers import FORMATS
from ..store.entries import Flags, Origin, Source
from ..store.passes import StopAfter, check_stop_after
from ..store.state import State
from .reading import held_source, options_of, pipe_name
from .survey import Disk, merged_flags


@dataclasses.dataclass(frozen=True)
class Settings:
    """The keywords of `Index.update`. `None` leaves a choice as the index remembers it."""

    column: str | None
    id_column: str | None
    encoding: str | None
    format: str | None
    originals: bool | None
    exclude: Sequence[str]
    ignore: bool | None
    keep_missing: bool | None
    prune: bool
    dry_run: bool
    stop_after: StopAfter

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            kind = str if name in ("column", "id_column", "encoding", "format") else bool
            if name not in ("exclude", "stop_after") and not isinstance(value, kind | None):
                raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
        if self.format and self.format not in FORMATS:
            raise ValueError(f"the format {self.format!r} is unknown; try {', '.join(FORMATS)}")
        if self.encoding:
            standard_name(self.encoding)
        for glob in self.exclude:
            if not isinstance(glob, str):
                raise TypeError(f"exclude holds strings, not {type(glob).__name__}")
            if glob:
                matcher(glob.removeprefix("!"))
        check_stop_after(self.stop_after)

    def flags(self) -> Flags:
        """Those that were given, of the ones that decide how a file is read."""
        names = "column", "id_column", "encoding", "format", "originals"
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def chosen(self, state: State) -> State:
        """A copy, with the choices that were given. An empty glob forgets those before it."""
        globs = list(state.exclude)
        for glob in self.exclude:
            globs = [*(each for each in globs if each != glob), glob] if glob else []
        given = {"keep_missing": self.keep_missing, "gitignore": self.ignore}
        choices = {name: value for name, value in given.items() if value is not None}
        return dataclasses.replace(state, exclude=globs, **choices)  # type: ignore[arg-type]


@dataclasses.dataclass
class Arguments:
    """The sources of one run."""

    sources: list[tuple[Source, str]]  # each with its path as the user wrote it
    pipes: dict[str, Path]  # a private copy of each, by its name in the index
    are_given: bool = True  # and not remembered, so a fault in one is an error

    @classmethod
    def remembered(cls, sources: list[Source]) -> Self:
        """With none, it is the working folder."""
        if not sources:
            return cls([(Source("folder", str(Path.cwd()), {}, []), ".")], {})
        return cls([(source, source.location) for source in sources], {}, are_given=False)

    def __len__(self) -> int:
        return len(self.sources) + len(self.pipes)

    def must_read(self, origin: Origin) -> bool:
        """One bad document among several that are named is only skipped, as in a folder."""
        is_named = not origin.base or origin.location in self._locations
        return self.are_given and is_named and (len(self) == 1 or not is_document(origin.name))

    @functools.cached_property
    def _locations(self) -> set[str]:
        return {source.location for source, _ in self.sources}


def parse_arguments(
    names: Sequence[str], settings: Settings, is_new: bool, cleanup: ExitStack
) -> Arguments:
    """Raises `OSError` or `ValueError` if a source is missing, or the flags cannot fit them."""
    arguments, flags = Arguments([], {}), merged_flags(None, settings.flags())
    options, opened = options_of(flags), []
    for name in dict.fromkeys(names):
        path = Path(name)
        if not name:
            raise ValueError("a source's name is empty; give a file or a folder")
        if name != "-" and path.is_dir():
            arguments.sources.append((Source("folder", str(path.resolve()), {}, []), name))
        elif name != "-" and path.is_file():
            location = str(path.parent.resolve() / path.name)
            arguments.sources.append((Source("file", location, {}, []), name))
            if not is_document(name) and (is_new or "column" in flags or "id_column" in flags):
                opened.append(held_source(path, name, options))
        elif name == "-" or path.exists():
            copy = copy_of_pipe(name, cleanup)
            opened.append(source := held_source(copy, "stdin" if name == "-" else name, options))
            arguments.pipes[pipe_name(source, flags)] = copy
        else:
            cleanup.enter_context(open_sources([name], options))  # which finds it on the Hub
            arguments.sources.append((Source("dataset", name, {}, []), name))
    if len(opened) == len(arguments):
        check_has_columns(opened, {"--column": settings.column, "--id-column": settings.id_column})
    return arguments


def look_at(arguments: Arguments, disk: Disk, state: State, settings: Settings) -> list[Source]:
    """Fill `disk`, and return the sources that were reached.

    A folder that is missing or empty is more often a mistake, or a disk that is away, than a wish.

    Raises:
        OSError, ValueError: a folder is so, and it was named or is to be pruned.
    """
    reached = []
    for source, path in arguments.sources:
        try:
            if source.kind != "dataset" and not disk.look(source, path) and not state.keep_missing:
                raise ValueError(
                    f"{path}: holds no files, so the folder is empty or its disk is away; nothing "
                    "was changed (if you deleted them on purpose, see --keep-missing, or "
                    "`sentcomp remove FOLDER/`)"
                )
        except (OSError, ValueError) as error:
            is_missing = isinstance(error, FileNotFoundError)
            has_folder = os.path.isdir(os.path.split(source.location)[0])  # noqa: PTH112
            if not (source.kind == "file" and is_missing and has_folder):  # it has been deleted
                if arguments.are_given or settings.prune:
                    raise
                if not (is_missing and state.keep_missing):
                    logger.warning(f"{describe_error(error)}; its files stay as they were")
                continue
        reached.append(source)
    done = {source.location for source in reached}
    for source in state.sources:
        if source.location not in done and disk.wants_naming(source):
            with suppress(OSError):
                disk.look(source)
                reached.append(source)
    return reached
