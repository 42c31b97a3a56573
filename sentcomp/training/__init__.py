"""`sentcomp.train`: what every run needs is in `run`, and each kind of run has its own folder."""
