"""Measures what the block benches exercise. docs/coverage.md gives the method."""
