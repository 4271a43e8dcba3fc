"""Comparisons with measurements and exact solutions, for the tests and for docs/validation.md."""
