"""`sentcomp bench`: how fast a model or an index is, beside what a user would pick instead."""
