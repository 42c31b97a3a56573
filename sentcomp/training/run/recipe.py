"""A run's settings: defaults, then the recipe, then flags, each checked by name and type."""

import dataclasses
import difflib
import itertools
import json
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import yaml
from huggingface_hub.dataclasses import type_validator
from transformers import PreTrainedConfig, TrainingArguments

from ...runtime.provenance import public_path
from ...runtime.terminal import excerpt
from .catalog import choices_in, names_in
from .options import CommonOptions

Settings = dict[str, Any]  # flags, or the keys of a YAML file
Options = TypeVar("Options", bound=CommonOptions)

# These would be ignored, or would break exact resumption, under our batches and loss.
_UNSUPPORTED_ARGUMENTS = {
    *("auto_find_batch_size", "train_sampling_strategy", "label_smoothing_factor"),
    *("ignore_data_skip", "save_only_model", "save_on_each_node", "enable_jit_checkpoint"),
    *("fsdp", "fsdp_config", "deepspeed", "parallelism_config", "logging_nan_inf_filter"),
    "per_device_eval_batch_size",
}
# A flag on the left sets aside the recipe's value on the right, which would otherwise win.
_DISPLACES = {
    "num_train_epochs": ("max_steps", "max_flops", "demo_steps"),
    "max_steps": ("max_flops", "demo_steps"),
    "max_flops": ("max_steps", "demo_steps"),
    "per_device_train_batch_size": ("tokens_per_batch",),
}
_MINIMUMS = {
    "per_device_train_batch_size": 1,
    "gradient_accumulation_steps": 1,
    "num_train_epochs": 0,
    "learning_rate": 0,
    "max_steps": -1,
    "seed": 0,
    "data_seed": 0,
    **dict.fromkeys(("save_steps", "eval_steps", "logging_steps", "warmup_steps"), 0),
    **dict.fromkeys(("save_total_limit", "dataloader_num_workers", "eval_delay"), 0),
    **dict.fromkeys(("weight_decay", "max_grad_norm"), 0),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecipeKind(Generic[Options]):
    """The keys that one kind of run takes, beside those of `TrainingArguments`."""

    options: type[Options]
    config: type[PreTrainedConfig]
    fixed_fields: set[str]  # the config's fields that a recipe may not set
    folder: Path  # where its bundled recipes are
    # Those of other kinds that the same command takes. An error names them too.
    other_folders: tuple[Path, ...] = ()
    output_prefix: str = ""  # for the default output folder's name
    # For each key, the words that it takes beside values of its type, and what they stand for.
    special_values: dict[str, dict[str, object]] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Recipe(Generic[Options]):
    """A run's checked settings."""

    name: str
    run: Options
    model: Settings  # the config's fields
    training: Settings  # TrainingArguments' fields
    # Its kind's defaults for those. They follow from the rest, so `run.json` leaves them out.
    training_defaults: Settings = dataclasses.field(default_factory=dict)

    @property
    def output_dir(self) -> Path:
        return Path(self.training["output_dir"])


class _StrictLoader(yaml.SafeLoader):
    """PyYAML would keep the last of two equal keys, and say nothing."""

    def compose_mapping_node(self, anchor: str | None) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats {key.value!r}")
        return node


def read_settings(name: str, kind: str, folder: Path, *others: Path) -> Settings:
    """A recipe or a grid: the one in `folder` with this name, or else the file at this path."""
    path = folder / f"{name}.yaml" if name in names_in(folder) else Path(name)
    if not path.is_file():
        raise FileNotFoundError(f"{name}: no such {kind}; choose {choices_in(folder, *others)}")
    try:
        settings = yaml.load(path.read_bytes(), _StrictLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"{name}: is not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(settings, dict):
        raise ValueError(f"{name}: a {kind} is a list of `key: value` lines")
    return settings


def _read_file(name: str, kind: RecipeKind[Options]) -> Settings:
    # The model to fine-tune decides the kind, so a name of another kind may still get here.
    others = () if name in names_in(*kind.other_folders) else kind.other_folders
    settings = read_settings(name, "recipe", kind.folder, *others)
    base = settings.pop("base", None)
    if base is not None and base not in names_in(kind.folder):
        names = [own for own in names_in(kind.folder, *others) if own != base]
        raise ValueError(f"{name}: base must be one of {', '.join(names)}")
    return overlay(_read_file(base, kind), settings) if base else settings


def overlay(lower: Settings, upper: Settings) -> Settings:
    """`upper` over `lower`, less any setting in `lower` that would outvote a related one."""
    displaced = {loser for winner in upper for loser in _DISPLACES.get(winner, ())}
    return {key: value for key, value in lower.items() if key not in displaced} | upper


def parse_flags(arguments: Sequence[str]) -> Settings:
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


def as_words(flags: Settings) -> list[str]:
    """A command line from which `parse_flags` and `read_recipe` get these settings again."""
    words = []
    for key, value in flags.items():
        values = value if isinstance(value, list) else [value]
        is_text = values and all(isinstance(each, str) for each in values)
        words += [f"--{key}", *(values if is_text else [json.dumps(value, default=str)])]
    return words


def public_value(value: object) -> object:
    """A setting as results may show it, without the private part of a path."""
    return public_path(value) if isinstance(value, str) else value


def _readings(value: object) -> Iterator[Any]:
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


def _checked(key: str, value: Any, field: dataclasses.Field, group: str) -> object:
    # Some fields take a word such as "no" or "none" that looks like another type.
    word_first = key in ("report_to", "column", "output_dir") and isinstance(value, str)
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


def _fields_by_group(kind: RecipeKind[Options]) -> dict[str, dict[str, dataclasses.Field]]:
    fixed = kind.fixed_fields | {field.name for field in dataclasses.fields(PreTrainedConfig)}
    return {
        "training": {x.name: x for x in dataclasses.fields(TrainingArguments) if x.init},
        "model": {x.name: x for x in dataclasses.fields(kind.config) if x.name not in fixed},
        "run": {x.name: x for x in dataclasses.fields(kind.options)},
    }


def read_recipe(kind: RecipeKind[Options], flags: Settings, default: str) -> Recipe[Options]:
    """Read a recipe, and lay the flags over it.

    Args:
        kind: says which keys there are.
        flags: from `parse_flags`. Its `recipe` is a bundled recipe's name or a file's path.
        default: the recipe to read if `flags` names none.

    Raises:
        FileNotFoundError: there is no such recipe.
        ValueError: a key is unknown, or its value has the wrong type or is out of range.
    """
    fields, flags = _fields_by_group(kind), dict(flags)
    name = str(flags.pop("recipe", default))
    groups: dict[str, Settings] = {group: {} for group in fields}
    for key, value in overlay(_read_file(name, kind), flags).items():
        where = f"flag --{key}" if key in flags else f"recipe key {key!r} in {name}"
        group = next((group for group, known in fields.items() if key in known), None)
        if key in _UNSUPPORTED_ARGUMENTS:
            raise ValueError(f"the {where} does not work with sentcomp's batches; leave it out")
        if group is None:
            all_keys = list(itertools.chain.from_iterable(fields.values()))
            close = difflib.get_close_matches(str(key), all_keys, 1)
            advice = f"did you mean {close[0]}?" if close else "see --help"
            raise ValueError(f"unknown {where}; {advice}")
        special, word = kind.special_values.get(key, {}), str(value).lower()
        if word in special:
            groups[group][key] = special[word]
        else:
            groups[group][key] = _checked(key, value, fields[group][key], group)

    training, run = groups["training"], kind.options(**groups["run"])
    if not run.data and run.demo_steps is not None:
        training["max_steps"] = run.demo_steps
    if not training.get("output_dir"):
        suffix = "" if run.data else "-demo"
        training["output_dir"] = f"runs/{kind.output_prefix}{Path(name).stem}{suffix}"
    return Recipe(Path(name).stem, run, groups["model"], training)
