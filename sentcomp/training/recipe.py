"""A run's settings: defaults, then the recipe, then flags, each checked by name and type."""

import dataclasses
import difflib
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import yaml
from huggingface_hub.dataclasses import type_validator
from transformers import PreTrainedConfig, TrainingArguments

from .. import _paper
from ..configuration import SentCompConfig
from ..runtime.terminal import excerpt
from .options import CommonOptions, RunOptions

Options = TypeVar("Options", bound=CommonOptions)

RECIPES = Path(__file__).parents[1] / "recipes"
_FIXED_MODEL_FIELDS = {
    *("pad_token_id", "bos_token_id", "eos_token_id", "type_vocab_size", "format_version"),
    *("meaning_vocab_size", "use_cache", "classifier_dropout", "is_decoder", "add_cross_attention"),
}
# These would be ignored, or would break exact resumption, under our batches and loss.
_UNSUPPORTED_ARGUMENTS = {
    *("auto_find_batch_size", "train_sampling_strategy", "label_smoothing_factor"),
    *("ignore_data_skip", "save_only_model", "save_on_each_node", "enable_jit_checkpoint"),
    *("fsdp", "fsdp_config", "deepspeed", "parallelism_config", "logging_nan_inf_filter"),
    *("activation_checkpointing", "gradient_checkpointing", "per_device_eval_batch_size"),
}
# A flag on the left sets aside the recipe's value on the right, which would otherwise win.
_DISPLACES = {
    "num_train_epochs": ("max_steps", "max_flops", "demo_steps"),
    "max_steps": ("max_flops", "demo_steps"),
    "max_flops": ("max_steps", "demo_steps"),
    "per_device_train_batch_size": ("tokens_per_batch",),
}
_SET_BY_WIDTH = ("num_attention_heads", "learning_rate")
_MINIMUMS = {
    "per_device_train_batch_size": 1,
    "gradient_accumulation_steps": 1,
    "num_train_epochs": 0,
    "learning_rate": 0,
    "max_steps": -1,
    "seed": 0,
    "data_seed": 0,
}


@dataclasses.dataclass(frozen=True)
class Recipe(Generic[Options]):
    name: str
    run: Options
    model: dict[str, Any]  # the config's fields
    training: dict[str, Any]  # TrainingArguments' fields

    @property
    def output_dir(self) -> Path:
        return Path(self.training["output_dir"])


class _StrictLoader(yaml.SafeLoader):
    """PyYAML would keep the last of two equal keys, and say nothing."""

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats {key.value!r}")
        return node


def _bundled(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


def read_settings(name: str, kind: str, folder: Path) -> dict[str, Any]:
    """A recipe or a grid: the one in `folder` with this name, or else the file at this path."""
    path = folder / f"{name}.yaml" if name in _bundled(folder) else Path(name)
    if not path.is_file():
        raise FileNotFoundError(
            f"{name}: no such {kind}; choose {', '.join(_bundled(folder))}, or a YAML file"
        )
    try:
        settings = yaml.load(path.read_bytes(), _StrictLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"{name}: is not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(settings, dict):
        raise ValueError(f"{name}: a {kind} is a list of `key: value` lines")
    return settings


def _read_file(name: str, folder: Path) -> dict[str, Any]:
    settings = read_settings(name, "recipe", folder)
    base = settings.pop("base", None)
    if base is not None and base not in _bundled(folder):
        raise ValueError(f"{name}: base must be one of {', '.join(_bundled(folder))}")
    return overlay(_read_file(base, folder), settings) if base else settings


def overlay(lower: dict[str, Any], upper: dict[str, Any]) -> dict[str, Any]:
    displaced = {loser for winner in upper for loser in _DISPLACES.get(winner, ())}
    return {key: value for key, value in lower.items() if key not in displaced} | upper


def parse_flags(arguments: Sequence[str]) -> dict[str, Any]:
    """`--key value`, `--key=value`, `--key a b` and a bare `--key`, which is true."""
    flags: dict[str, list[str]] = {}
    values = None
    for argument in arguments:
        if argument.startswith("--"):
            key, equals, value = argument[2:].partition("=")
            values = flags[key.replace("-", "_")] = [value] if equals else []
        elif values is None:
            raise ValueError(
                f"{excerpt(argument)} follows no flag; text to train on goes after --data"
            )
        else:
            values.append(argument)
    return {key: values[0] if len(values) == 1 else values or True for key, values in flags.items()}


def _readings(value: Any) -> Iterator[Any]:
    """What a value could mean, most likely first. Flags are strings, and so is 1e-4 to YAML."""
    if isinstance(value, str):
        if value.lower() in ("null", "none"):
            yield None
        for parse in (int, float, yaml.safe_load):
            try:
                parsed = parse(value)
            except (ValueError, yaml.YAMLError):
                continue
            if parsed is not None and not isinstance(parsed, str):
                yield parsed
    yield value
    if type(value) is int:
        yield float(value)
    if isinstance(value, str):
        yield [value]


def _checked(key: str, value: Any, field: dataclasses.Field[Any], group: str) -> Any:
    if key == "multiplier" and str(value).lower() in ("inf", "infinity", "∞"):
        return None
    # Some fields take a word such as "no" or "none" that looks like another type.
    word_first = key in ("report_to", "column") and isinstance(value, str)
    if key.endswith("_strategy") and value is False:
        value = "no"
    for reading in [value] if word_first else _readings(value):
        if isinstance(reading, bool) and bool not in (field.type, *typing.get_args(field.type)):
            continue
        try:
            type_validator(key, reading, field.type)
        except TypeError:
            continue
        choices = field.metadata.get("choices")
        if choices and isinstance(reading, str) and group == "run" and reading not in choices:
            raise ValueError(f"{key} is {reading!r}; choose one of {', '.join(choices)}")
        if key in _MINIMUMS and reading is not None and not reading >= _MINIMUMS[key]:
            raise ValueError(f"{key} is {reading}; it must be at least {_MINIMUMS[key]}")
        return reading
    expected = getattr(field.type, "__name__", field.type)
    raise ValueError(
        f"{key} is {'set' if key == 'hub_token' else repr(value)}; it must be {expected}"
    )


def read_recipe(
    flags: dict[str, Any],
    default: str,
    folder: Path,
    config: Any,
    fixed: set[str],
    options: type[Options],
) -> Recipe[Options]:
    """A recipe from `folder` or a file, for a `config` class whose `fixed` fields are not keys."""
    fixed = fixed | {field.name for field in dataclasses.fields(PreTrainedConfig)}
    fields = {
        "training": {x.name: x for x in dataclasses.fields(TrainingArguments) if x.init},
        "model": {x.name: x for x in dataclasses.fields(config) if x.name not in fixed},
        "run": {x.name: x for x in dataclasses.fields(options)},
    }
    flags = dict(flags)
    name = str(flags.pop("recipe", default))
    groups: dict[str, dict[str, Any]] = {group: {} for group in fields}
    for key, value in overlay(_read_file(name, folder), flags).items():
        where = f"flag --{key}" if key in flags else f"recipe key {key!r} in {name}"
        group = next((group for group, known in fields.items() if key in known), None)
        if key in _UNSUPPORTED_ARGUMENTS:
            raise ValueError(f"the {where} does not work with sentcomp's batches; leave it out")
        if group is None:
            close = difflib.get_close_matches(
                str(key), [x for each in fields.values() for x in each], 1
            )
            raise ValueError(
                f"unknown {where}; " + (f"did you mean {close[0]}?" if close else "see --help")
            )
        derived = config is SentCompConfig and key in _SET_BY_WIDTH and value == "auto"
        groups[group][key] = value if derived else _checked(key, value, fields[group][key], group)

    training, run = groups["training"], options(**groups["run"])
    if not run.data and run.demo_steps is not None:
        training["max_steps"] = run.demo_steps
    prefix = "" if folder == RECIPES else f"{folder.name}-"
    suffix = "" if run.data else "-demo"
    training.setdefault("output_dir", f"runs/{prefix}{Path(name).stem}{suffix}")
    return Recipe(Path(name).stem, run, groups["model"], training)


def load_recipe(flags: dict[str, Any]) -> Recipe[RunOptions]:
    default = "finetune" if "model" in flags else "fast"
    recipe = read_recipe(flags, default, RECIPES, SentCompConfig, _FIXED_MODEL_FIELDS, RunOptions)
    width: Any = recipe.model.get("hidden_size", SentCompConfig.hidden_size)
    if recipe.model.get("num_attention_heads") == "auto":
        recipe.model["num_attention_heads"] = _paper.attention_heads(width)
    if recipe.training.get("learning_rate") == "auto":
        recipe.training["learning_rate"] = _paper.learning_rate(width)
    return recipe
