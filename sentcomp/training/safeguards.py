"""The callback that keeps a run safe from signals, NaN and half-written checkpoints."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import reduce
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..runtime.terminal import logger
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

    def watch(self, loss: torch.Tensor, sentences: int) -> None:
        """Count a batch. Its loss is checked at the end of the step."""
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

    def on_step_end(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        model: torch.nn.Module,
        **parts: object,
    ) -> None:
        # Summed over processes, so that all of them stop at the same step.
        own = [float(self._loss), self.stop_signal > 0, self._uncounted]
        loss, stops, sentences = reduce(torch.tensor(own, device=args.device), "sum")
        self._loss, self._uncounted, self._sentences = 0.0, 0, self._sentences + int(sentences)
        if stops:
            self.stop_signal = self.stop_signal or signal.SIGTERM
            control.should_save = control.should_training_stop = True
            control.should_evaluate = False
        about_to_use = (
            control.should_save or control.should_evaluate or control.should_training_stop
        )
        weights = model.parameters() if about_to_use else ()
        if not loss.isfinite() or not all(weight.isfinite().all() for weight in weights):
            last = checkpoints.last_whole(Path(args.output_dir or ""))
            kept = f"the last good checkpoint is {last}" if last else "no checkpoint was saved"
            raise FloatingPointError(
                f"the loss or the weights became NaN or infinite at step {state.global_step}; "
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
