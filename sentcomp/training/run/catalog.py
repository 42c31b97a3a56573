"""Where the bundled recipes and grids are, and their names. Light to import, for `--help`."""

from pathlib import Path

RECIPES = Path(__file__).parents[2] / "recipes"  # those of vector models lie at the top
RECORD_RECIPES = RECIPES / "records"
LM_RECIPES = RECIPES / "lm"
GRIDS = RECIPES / "grids"


def names_in(*folders: Path) -> list[str]:
    return sorted({path.stem for folder in folders for path in folder.glob("*.yaml")})


def choices_in(*folders: Path) -> str:
    """What a flag that takes one of these names accepts, for its help and its errors."""
    return f"{', '.join(names_in(*folders))}, or a YAML file"
