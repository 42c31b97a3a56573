"""A training run from its recipe to its saved, scored and published model."""

import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path

from accelerate import PartialState

from ...codec.devices import describe_hardware
from ...data_prep.dataset import PreparedDataset
from ...hub.export import RESULTS, run_results, save_finished_run
from ...hub.publish import CheckpointPusher, Destination, push
from ...runtime.output import JsonObject, as_private_as
from ...runtime.provenance import provenance
from ...runtime.terminal import logger
from . import checkpoints
from .arguments import training_arguments, use_cores
from .checkpoints import Cost
from .data import as_dataset, data_digests, open_training_data
from .folder import claim, extension_steps, identity
from .job import Job
from .recipe import Options, Recipe, Settings, public_value
from .safeguards import Safeguards
from .trainer import BaseTrainer

_MOST_CURVE_POINTS = 50


def _resume_point(recipe: Recipe[Options]) -> Path | None:
    named = recipe.training.get("resume_from_checkpoint")
    if named is None or named.lower() == "true":
        return checkpoints.last_whole(recipe.output_dir)
    if not checkpoints.is_intact(Path(named)):
        raise FileNotFoundError(
            f"{named}: is not a whole checkpoint; leave out the flag to use the last"
        )
    return Path(named)


def train(job_class: type[Job], recipe: Recipe, command: str) -> None:
    """Start, resume, extend or just report the run that `recipe` describes.

    Args:
        job_class: the `Job` of this kind of run.
        recipe: its settings, which name the output folder.
        command: the command line to record in the results and the card.

    Raises:
        FileExistsError: the output folder holds another run, or is in use.
        FloatingPointError: the loss or the weights became NaN or infinite.
        SystemExit: a signal stopped the run, after it saved a checkpoint.
    """
    options, folder = recipe.run, recipe.output_dir
    use_cores(options.threads)
    arguments = training_arguments(recipe)
    is_main = arguments.process_index == 0
    origin = provenance(command, arguments.seed)  # now, for the checkout may change during a run
    job = job_class(recipe, arguments)
    destination = Destination.from_training(recipe.training) if is_main else None

    with ExitStack() as stack:
        # A model, and the text in its folder, are no more readable than what they were made from.
        stack.enter_context(as_private_as(options.inputs, folder))
        data = stack.enter_context(open_training_data(options))
        run = identity(recipe, arguments, {"data": data_digests(data), **job.fingerprints})
        stack.enter_context(claim(folder, run) if is_main else nullcontext())
        if destination:
            destination.check_access(options.model_license)
        # Not a `with`: after an error on the main process, it must not wait for the others.
        if not is_main:
            PartialState().wait_for_everyone()
        resumed, finished = _resume_point(recipe), (folder / RESULTS).exists()
        dataset = as_dataset(data, options, folder, job.preparing_tokenizer())
        if not finished:
            job.plan(dataset)
        if is_main:
            PartialState().wait_for_everyone()

        if finished:
            logger.info(f"{folder} already holds this run, finished")
        else:
            strategy = recipe.training.get("hub_strategy")
            pusher = CheckpointPusher(destination, strategy, job.complete_checkpoint)
            safeguards = Safeguards(
                recipe.training.get("save_total_limit", 2), resumed, pusher.push
            )
            trainer = job.trainer(safeguards)
            job.begin(trainer)
            _fit(trainer, safeguards, resumed)
            if is_main:
                summary = _summary(job, run.settings, dataset, trainer, safeguards.cost)
                save_finished_run(job.finish(trainer, dataset, origin | summary), folder)
                pusher.wait()
        if is_main:
            print(job.report(dataset, run_results(folder)), flush=True)
            logger.info(f"the model is in {folder}")
            if destination:
                push(job.publication(), destination)


def _fit(trainer: BaseTrainer, safeguards: Safeguards, resumed: Path | None) -> None:
    """Train to the end, or exit if a signal came first."""
    if resumed:
        logger.info(f"resuming from {resumed}")
    if trainer.args.max_steps:
        with safeguards.catching_signals(), trainer.keeping_workers():
            trainer.train(str(resumed) if resumed else None)
    if safeguards.stop_signal:
        saved = Path(trainer.args.output_dir or "", f"checkpoint-{trainer.state.global_step}")
        logger.warning(f"stopped and saved {saved}; run the same command again to resume")
        sys.exit(128 + safeguards.stop_signal)
    trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)  # ends autocast


def _curve(trainer: BaseTrainer, key: str) -> list[list[float]]:
    """Evenly spaced `[step, value]` pairs from the log, ending at the last."""
    logged = [entry for entry in trainer.state.log_history if key in entry]
    stride = len(logged) // _MOST_CURVE_POINTS + 1
    first = (len(logged) - 1) % stride
    return [[entry["step"], round(entry[key], 5)] for entry in logged[first::stride]]


def _summary(
    job: Job, settings: Settings, dataset: PreparedDataset, trainer: BaseTrainer, cost: Cost
) -> JsonObject:
    recipe, score = job.recipe, job.score
    parameters = sum(weight.numel() for weight in trainer.model.parameters())
    return {
        "recipe": recipe.name,
        "settings": {key: public_value(value) for key, value in settings.items()},
        "hardware": describe_hardware(trainer.args.device),
        "model": {"license": recipe.run.model_license, "parameters": parameters},
        "data": dataset.manifest | ({"license": recipe.run.license} if recipe.run.license else {}),
        "training": {
            "steps": trainer.state.global_step,
            "extended_at": extension_steps(recipe.output_dir),
            **cost,
            "loss": _curve(trainer, "loss"),
            f"validation_{score}": _curve(trainer, f"eval_{score}"),
        },
    }
