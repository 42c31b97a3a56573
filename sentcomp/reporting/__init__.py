"""Tables, plots and report pages, made from the numbers that `evaluation` gives."""
