"""Simulation and verification: builds, models, benches and the command line."""
