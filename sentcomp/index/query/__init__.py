"""Searching: ranking, exact matches, filters and hits."""
