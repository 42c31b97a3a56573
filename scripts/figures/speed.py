"""The tables of docs/speed.md."""

from sentcomp.evaluation.speed.index import index_bench_rows
from sentcomp.evaluation.speed.peak import peak_rows

from .results import Rows, load


def index_bench() -> Rows:
    return index_bench_rows(load("index-bench"))


def base_peak() -> Rows:
    return peak_rows(load("base-bench"))


TABLES = (index_bench, base_peak)
