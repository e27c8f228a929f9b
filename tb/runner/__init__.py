"""Finds, builds and runs the benches' cases, each in a process of its own, and reports on them."""
