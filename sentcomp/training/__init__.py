"""What any run needs: recipes, data, the Trainer, checkpoints and safeguards.

A kind of run supplies the rest, as a `recipe.RecipeKind` and a `run.Job`.
"""
