"""No output is more readable than what it was made from."""

import os
import stat

import pytest

from sentcomp.runtime.output import as_private_as, write_json

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs Unix permissions")


@pytest.fixture(autouse=True)
def usual_umask():
    previous = os.umask(0o022)
    yield
    assert os.umask(previous) == 0o022


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def mode_written(inputs, target):
    with as_private_as(inputs, target):
        write_json(target, {})
    return mode_of(target)


@pytest.fixture
def note(tmp_path):
    (tmp_path / "notes").mkdir()
    path = tmp_path / "notes" / "note.txt"
    path.write_text("The safe is behind the painting. Its code is in the drawer.\n")
    return path


@pytest.mark.parametrize(("mode", "expected"), [(0o644, 0o644), (0o640, 0o640), (0o400, 0o600)])
def test_output_has_the_readers_of_its_input(note, tmp_path, mode, expected):
    note.chmod(mode)
    assert mode_written([note], tmp_path / "from-file") == expected
    assert mode_written([note.parent], tmp_path / "new" / "from-folder") == expected
    assert mode_of(tmp_path / "new") & 0o044 == expected & 0o044


def test_a_closed_folder_counts_unless_the_output_is_in_it_too(note, tmp_path):
    note.parent.chmod(0o700)
    assert mode_written([note], tmp_path / "outside") == 0o600
    assert mode_written([note], note.with_name("inside")) == 0o644


def test_a_pipe_is_private_and_a_hub_id_is_not(tmp_path):
    assert mode_written(["-"], tmp_path / "piped") == 0o600
    assert mode_written(["owner/name", None], tmp_path / "fetched") == 0o644


def test_a_replaced_file_stays_private(note):
    note.chmod(0o600)
    assert mode_written([], note) == 0o600


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="changes a file's group")
def test_another_groups_right_does_not_pass_to_ours(note, tmp_path):
    note.chmod(0o640)
    os.chown(note, -1, os.getegid() + 1)
    assert mode_written([note], tmp_path / "out") == 0o600
