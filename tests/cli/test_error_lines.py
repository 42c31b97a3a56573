"""Mistakes, and running out of memory, give one line with the cure."""

import mmap
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch

from sentcomp import SentComp
from support.commands import flags
from support.text import make_sentences


def test_other_mistakes_get_their_cure(sentcomp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text(" ".join(make_sentences(200)))
    sentcomp("demo", "--port", 99999).fails_with("65535")
    sentcomp("roundtrip", "Hi.", "--noise", "1e300").fails_with("up to 1,000,000")
    assert sentcomp("roundtrip", "Hi.", "--noise", "1e6").code == 0
    prepare = ("prepare", "a.txt", "--out", "data", "--tokenizer")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    sentcomp(*prepare, "nobody/nothing").fails_with("downloaded", "--tokenizer sentcomp-base")
    assert sentcomp(*prepare, "sentcomp-small").code == 0


def raising(error):
    def fail():
        raise error

    return fail


def blame_the_file():
    try:
        pa.allocate_buffer(2**60)
    except pa.ArrowException as error:
        raise ValueError("a.arrow: is damaged") from error


@pytest.mark.parametrize(
    ("allocate", "memory"),
    [
        (lambda: bytearray(2**60), "memory"),
        (lambda: np.empty(2**60, np.uint8), "memory"),
        (lambda: torch.empty(2**60, dtype=torch.uint8), "memory"),
        (lambda: pa.allocate_buffer(2**60), "memory"),
        (lambda: mmap.mmap(-1, 2**60), "memory"),
        (blame_the_file, "memory"),
        # These need a GPU, so they are raised by hand.
        (raising(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate")), "GPU memory"),
        (raising(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")), "GPU memory"),
    ],
)
def test_running_out_of_memory_gives_one_line(allocate, memory, sentcomp, monkeypatch):
    monkeypatch.setattr(SentComp, "from_pretrained", lambda *_, **__: allocate())
    sentcomp("roundtrip", "Hi").fails_with(f"ran out of {memory};")


def test_a_model_too_large_to_train_is_told_what_to_lower(sentcomp, tiny_flags, tmp_path):
    options = flags(output_dir=tmp_path / "run", intermediate_size=2**50)
    sentcomp("train", *tiny_flags, *options).fails_with("ran out of memory", "model's size")


def test_only_running_out_of_memory_is_called_that(sentcomp, monkeypatch):
    sentcomp("split", "out of memory.txt").fails_with("no such file")
    monkeypatch.setattr(SentComp, "from_pretrained", lambda *_, **__: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError):
        sentcomp("roundtrip", "Hi")
