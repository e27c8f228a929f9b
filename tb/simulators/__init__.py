"""Simulations that run the RTL. docs/simulators.md describes them."""
