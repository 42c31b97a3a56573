"""Metrics and benchmarks. They give numbers, which `reporting` lays out and draws."""
