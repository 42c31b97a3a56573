"""What every run needs. A kind of run supplies the rest, as a `RecipeKind` and a `Job`."""
