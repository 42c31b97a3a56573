"""What Linux forgives and Windows does not."""

import shutil
import sys

import psutil
import pytest

from support.commands import flags, python
from support.paths import ROOT
from support.text import make_sentences


def test_piped_output_is_utf_8_whatever_the_code_page(tmp_path):
    (tmp_path / "a.txt").write_text("ℓ is 三.", "utf-8")
    done = python("-m", "sentcomp", "split", tmp_path / "a.txt", env={"PYTHONIOENCODING": "cp1252"})
    assert done.stdout == "ℓ is 三.\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads the list of mapped files")
def test_no_file_is_deleted_while_it_is_mapped(sentcomp, tiny_flags, tmp_path, monkeypatch):
    """Linux allows that, and Windows does not."""
    mapped, rmtree = [], shutil.rmtree

    def checked(folder, *arguments, **options):
        paths = (each.path for each in psutil.Process().memory_maps())
        mapped.extend(path for path in paths if path.startswith(f"{folder}/"))
        rmtree(folder, *arguments, **options)

    monkeypatch.setattr(shutil, "rmtree", checked)
    released, text, grid = ROOT / "tests/released", tmp_path / "a.txt", tmp_path / "grid.yaml"
    text.write_text(" ".join(make_sentences(200)))
    grid.write_text("grid: {seed: [1]}\nshrink: {vocab_size: 300, max_tokens: 30}")
    language_model = flags(model=released / "lm", encoder=released / "binding")
    assert sentcomp("lm", "evaluate", text, *language_model).code == 0
    assert sentcomp("sweep", grid, *tiny_flags[:2], "--data", text, "--dry-run").code == 0
    assert mapped == []
