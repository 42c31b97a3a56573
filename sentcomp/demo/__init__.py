"""`sentcomp demo`: a web page for trying a checkpoint."""
