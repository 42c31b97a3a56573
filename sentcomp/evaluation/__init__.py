"""Measuring a model. Each job is a module or a folder, with its scores, its table and its plot."""
