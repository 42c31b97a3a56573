"""The base of our `Trainer`s: numbered batches, learning rates by role, and our own scoring."""

import ctypes
import functools
import multiprocessing
import operator
import os
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from datasets import Dataset
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode
from tqdm import tqdm
from transformers import (
    PrinterCallback,
    ProgressCallback,
    Trainer,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

from ...runtime.output import plain_write_errors
from .batches import Batch, sentences_in
from .options import CommonOptions
from .safeguards import Safeguards


def _outlive_signals(is_over: ctypes.c_byte, _: int) -> None:
    """A terminal or a scheduler signals every process. Python's own exit signals workers too."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0) if is_over.value else None)


class _Reporter(TrainerCallback):
    """Progress and logs on standard error; Trainer's own go to standard output."""

    def __init__(self, steps_per_epoch: float) -> None:
        self._steps_per_epoch = steps_per_epoch
        self._bar: tqdm | None = None

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: object
    ) -> None:
        # To Trainer, a run's batches are one long epoch.
        state.epoch = state.global_step / self._steps_per_epoch
        if self._bar is None:
            # In a log file, the lines from `on_log` are progress enough.
            shown = sys.stderr.isatty() and state.is_world_process_zero and not args.disable_tqdm
            done = state.global_step - 1
            self._bar = tqdm(
                desc="Training", total=state.max_steps, initial=done, disable=not shown
            )
        self._bar.update()
        if control.should_training_stop:
            self._bar.close()

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: dict[str, float],
        **parts: object,
    ) -> None:
        shown = [f"{k} {v:.4g}" for k, v in logs.items() if k == "loss" or "eval_" in k]
        if shown and state.is_world_process_zero:
            tqdm.write(
                f"step {state.global_step}/{state.max_steps}: {', '.join(shown)}", sys.stderr
            )


class BaseTrainer(Trainer):
    """A `Trainer` whose `train_dataset` holds whole, numbered batches.

    A kind of run overrides `validation_scores`, `learning_rate_for` or else `new_optimizer`, and
    perhaps `batch_loss`.
    """

    score_names: tuple[str, ...]  # the keys of `validation_scores`
    optimizer: torch.optim.Optimizer | None
    control: TrainerControl

    def __init__(
        self,
        options: CommonOptions,
        safeguards: Safeguards,
        steps_per_epoch: float,
        **arguments: object,
    ) -> None:
        super().__init__(callbacks=[safeguards, _Reporter(steps_per_epoch)], **arguments)
        self.remove_callback(PrinterCallback)
        self.remove_callback(ProgressCallback)
        self.options, self._safeguards = options, safeguards
        self._is_over = multiprocessing.get_context("spawn").RawValue("b", False)
        chooser = (self.args.metric_for_best_model or "loss").removeprefix("eval_")
        if chooser not in self.score_names:
            raise ValueError(
                f"metric_for_best_model is {chooser!r}; choose one of {', '.join(self.score_names)}"
            )

    @contextmanager
    def keeping_workers(self) -> Iterator[None]:
        """Meanwhile the loader's workers outlive a signal, so that the step can be saved."""
        try:
            yield
        finally:
            self._is_over.value = True

    def _init_training_state(self, max_steps: int, *more: object) -> tuple[int, int]:
        """On resuming, Trainer would log, evaluate and save as often as the checkpoint says."""
        progress = super()._init_training_state(max_steps, *more)
        self.state.compute_steps(self.args, max_steps)
        return progress

    def _prepare_input(self, data: object) -> object:
        """A plain copy to a GPU would wait for all of the last step's work."""
        if isinstance(data, Tensor):
            return data.to(self.args.device, non_blocking=self.args.device.type == "cuda")
        return super()._prepare_input(data)

    def _determine_best_metric(self, metrics: dict[str, float], trial: None) -> bool:
        return bool(metrics) and super()._determine_best_metric(metrics, trial)

    def _save_checkpoint(self, *arguments: object, **options: object) -> None:
        with plain_write_errors(Path(self.args.output_dir, f"checkpoint-{self.state.global_step}")):
            super()._save_checkpoint(*arguments, **options)

    def learning_rate_for(self, parameter: str) -> float | None:
        """The rate for the parameter of this name. `None` is the run's own `learning_rate`."""
        raise NotImplementedError

    def validation_scores(self, split: Dataset) -> dict[str, float]:
        """The scores to log during training, or none if it is too early to score."""
        raise NotImplementedError

    def batch_loss(self, model: nn.Module, inputs: Batch, labels_in_step: Tensor | None) -> Tensor:
        """One batch's share of its step's loss. By default, the model's own."""
        return super().compute_loss(model, inputs, num_items_in_batch=labels_in_step)

    def get_train_dataloader(self) -> DataLoader[Batch]:
        batches = self.train_dataset
        return DataLoader(
            batches,
            sampler=range(self.args.process_index, len(batches), self.args.world_size),
            collate_fn=operator.itemgetter(0),  # each item is a whole batch
            num_workers=self.args.dataloader_num_workers,
            worker_init_fn=functools.partial(_outlive_signals, self._is_over),
            pin_memory=self.args.dataloader_pin_memory and self.args.device.type == "cuda",
        )

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            self.optimizer = self.new_optimizer(self.model if model is None else model)
        return self.optimizer

    def new_optimizer(self, model: nn.Module) -> torch.optim.Optimizer:
        """The recipe's, with a group for each learning rate, with and without weight decay."""
        decayed = set(self.get_decay_parameter_names(model))
        weights = dict(model.named_parameters())
        groups = defaultdict(list)
        # Those at the run's own rate go first, because Trainer logs the first group's rate.
        for name in sorted(weights, key=lambda name: self.learning_rate_for(name) is not None):
            own_rate = self.learning_rate_for(name)
            rate = self.args.learning_rate if own_rate is None else own_rate
            groups[rate, name in decayed].append(weights[name])
        optimizer_class, settings = self.get_optimizer_cls_and_kwargs(self.args, model)
        listed = [
            {"params": members, "lr": rate, "weight_decay": self.args.weight_decay * decays}
            for (rate, decays), members in groups.items()
        ]
        return optimizer_class(listed, **settings)

    def compute_loss(
        self,
        model: nn.Module,
        inputs: Batch,
        return_outputs: bool = False,
        num_items_in_batch: Tensor | None = None,
    ) -> Tensor:
        torch.manual_seed(inputs.pop("seed"))
        sentences = sentences_in(inputs)
        inputs.pop("sentences", None)
        loss = self.batch_loss(model, inputs, num_items_in_batch)
        self._safeguards.watch(loss.detach(), sentences)
        return loss

    def floating_point_ops(self, inputs: Batch) -> int:
        return 0  # Trainer's 6 × parameters × tokens is wrong here, and slow to work out every step

    def evaluate(
        self,
        eval_dataset: Dataset | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> dict[str, float]:
        scores = self.validation_scores(self.eval_dataset if eval_dataset is None else eval_dataset)
        metrics = {f"{metric_key_prefix}_{key}": value for key, value in scores.items()}
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(
            self.args, self.state, self.control, metrics
        )
        return metrics


def count_flops(work: Callable[[], object]) -> int:
    """The arithmetic in `work`'s matrix products."""
    # The plain attention kernel, because the counter does not see inside a CPU's fused one.
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        work()
    return counter.get_total_flops()
