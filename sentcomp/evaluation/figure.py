"""The blank figure that every plot starts from."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # slow to import, and few commands plot

    return Figure(figsize=(width, height), dpi=110, layout="constrained")
