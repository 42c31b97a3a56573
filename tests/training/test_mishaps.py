"""What can happen to a run: an impossible setting, a full disk, a signal, a long wait."""

import os
import resource
import signal
import subprocess
import sys

import psutil
import pytest
import torch

from sentcomp.training.kinds import vector_recipe
from sentcomp.training.run import checkpoints
from sentcomp.training.run.arguments import training_arguments
from sentcomp.training.sweeps.gpus import share_out_gpus
from support.commands import flags
from support.paths import ROOT


@pytest.mark.parametrize(
    "setting", ["save_steps=-1", "eval_steps=-2", "hidden_act=fast", "training_noise=1e300"]
)
def test_an_impossible_setting_is_named(setting, sentcomp, tiny_flags, tmp_path):
    outcome = sentcomp("train", *tiny_flags, f"--{setting}", "--output_dir", tmp_path / "run")
    outcome.fails_with(setting.split("=")[0])


@pytest.mark.parametrize("file", ["model.safetensors", "optimizer.pt"])
def test_a_full_disk_during_a_checkpoint(file, sentcomp, tiny_flags, tiny_run, tmp_path):
    size = (tiny_run / "checkpoint-12" / file).stat().st_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1000, limits[1]))
    try:
        outcome = sentcomp("train", *tiny_flags, "--output_dir", tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    outcome.fails_with("checkpoint-4", "make room")
    assert sentcomp("train", *tiny_flags, "--output_dir", tmp_path).code == 0


def test_a_signal_to_every_process_still_saves(tiny_flags, tmp_path):
    options = flags(
        max_steps=10**5, save_steps=10**5, dataloader_num_workers=2, output_dir=tmp_path
    )
    command = [sys.executable, ROOT / "train.py", *tiny_flags, *options]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        next(line for line in run.stderr if line.startswith("step 3/"))
        workers = run.children()
        os.killpg(run.pid, signal.SIGTERM)
        log = run.stderr.read()
    assert run.returncode == 143 and "Traceback" not in log and checkpoints.last_whole(tmp_path)
    assert len(workers) >= 2 and not any(worker.is_running() for worker in workers)


def test_other_processes_wait_for_days_while_the_first_prepares():
    assert training_arguments(vector_recipe({})).ddp_timeout > 3 * 24 * 3600


@pytest.mark.parametrize(("visible", "names"), [(None, ["0", "1"]), ("5,3", ["5", "3"])])
def test_a_sweep_sees_one_gpu_at_a_time(visible, names, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": visible} if visible else {})
    assert share_out_gpus() == names and os.environ == {"CUDA_VISIBLE_DEVICES": names[0]}
