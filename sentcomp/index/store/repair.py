"""Making an index fit for `sentcomp index` to write to: sound, and of the present format."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...runtime.output import atomic_write
from ...runtime.terminal import logger
from .database import Damaged
from .index_file import IndexFile
from .rebuilding import holdings, mend, quick_fault, upgrade


@contextmanager
def made_sound(file: IndexFile) -> Iterator[None]:
    """Upgrade or mend the file. What damage cost it may then be read again from the sources.

    Mending drops all that cannot be read. So a copy of the damaged file stays beside it, unless
    everything has come back by the end.
    """
    fault = quick_fault(file)
    if not fault:
        try:
            upgrade(file)
        except Damaged as error:
            fault = error.cause
    if not fault:
        yield
        return
    logger.warning(f"{file.path}: is damaged ({fault}); mending it")
    copy = Path(f"{file.path}.damaged")
    while copy.exists():
        copy = Path(f"{copy}.damaged")
    with atomic_write(copy) as draft:
        shutil.copy(file.path, draft)
    expected = mend(file)
    yield
    if (lost := expected - holdings(file.whole_catalog())) > 0:
        logger.warning(f"{lost:,} document(s) had no sound source; {copy} has what is left of them")
    else:
        copy.unlink()
