"""Measures of pbstui beside its rivals. docs/performance.md gives the method of each."""
