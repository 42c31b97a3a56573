"""The callback that keeps a run safe from signals, NaN and half-written checkpoints."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from accelerate import PartialState
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ...runtime.terminal import logger
from . import checkpoints
from .checkpoints import Cost


class Safeguards(TrainerCallback):
    def __init__(
        self, keep: int | None, resumed: Path | None, on_sealed: Callable[[Path], None]
    ) -> None:
        """`keep` is how many checkpoints stay, and `on_sealed` gets each once it is whole."""
        self.stop_signal = 0
        self._keep, self._on_sealed = keep, on_sealed
        earlier = checkpoints.sealed_cost(resumed) if resumed else None
        self._before = earlier or Cost(seconds=0, sentences=0)
        self._started = time.monotonic()
        self._loss: torch.Tensor | float = 0.0
        self._uncounted = self._sentences = 0
        self._hosts: torch.distributed.ProcessGroup | None = None

    def watch(self, loss: torch.Tensor, sentences: int) -> None:
        """Count a batch. Its loss is checked at the end of a step."""
        self._loss = self._loss + loss
        self._uncounted += sentences

    @property
    def cost(self) -> Cost:
        """What training has cost so far, before any resumption too."""
        return {
            "seconds": round(self._before["seconds"] + time.monotonic() - self._started, 1),
            "sentences": self._before["sentences"] + self._sentences,
        }

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        def request_stop(number: int, _: object) -> None:
            if not self.stop_signal:  # a launcher may pass on a signal that we also got ourselves
                self.stop_signal = number
                logger.warning("saving a checkpoint; run the same command again to resume")

        on_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
        previous = {number: signal.signal(number, request_stop) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: object
    ) -> None:
        self._started = time.monotonic()
        if args.world_size > 1:  # between CPUs, so that agreeing does not wait for a GPU
            self._hosts = torch.distributed.new_group(backend="gloo")

    def _summed(self, *values: float) -> list[float]:
        """Over the processes, so that all of them stop at the same step."""
        totals = torch.tensor(values, dtype=torch.float64)
        if self._hosts:
            torch.distributed.all_reduce(totals, group=self._hosts)
        return totals.tolist()

    def on_step_end(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        model: torch.nn.Module,
        **parts: object,
    ) -> None:
        stops, sentences = self._summed(self.stop_signal > 0, self._uncounted)
        self._uncounted, self._sentences = 0, self._sentences + int(sentences)
        if stops:
            self.stop_signal = self.stop_signal or signal.SIGTERM
            control.should_save = control.should_training_stop = True
            control.should_evaluate = False
        about_to_use = (
            control.should_save or control.should_evaluate or control.should_training_stop
        )
        if not (about_to_use or control.should_log or args.device.type == "cpu"):
            return  # reading the loss would make the host wait for the GPU; a NaN stays in the sum
        (loss,), self._loss = self._summed(float(self._loss)), 0.0
        weights = model.parameters() if about_to_use else ()
        if not math.isfinite(loss) or not all(weight.isfinite().all() for weight in weights):
            last = checkpoints.last_whole(Path(args.output_dir or ""))
            kept = f"the last good checkpoint is {last}" if last else "no checkpoint was saved"
            raise FloatingPointError(
                f"the loss or the weights became NaN or infinite by step {state.global_step}; "
                f"{kept}; lower the learning rate"
            )

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: object
    ) -> None:
        PartialState().wait_for_everyone()  # each process writes a file of its own
        if state.is_world_process_zero:
            checkpoint = Path(args.output_dir or "", f"checkpoint-{state.global_step}")
            checkpoints.seal(checkpoint, self.cost)
            checkpoints.prune(checkpoint.parent, self._keep, state.best_model_checkpoint)
            if not self.stop_signal:
                self._on_sealed(checkpoint)
        PartialState().wait_for_everyone()
