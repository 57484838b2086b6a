"""Measurements of Treadle itself. docs/performance.md has the method and the commands."""
