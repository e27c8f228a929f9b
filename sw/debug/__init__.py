"""Explains runs: hangs, mismatches, timelines and counters. docs/debugging.md shows each."""
