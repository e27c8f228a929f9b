"""Plants faults in the RTL, to see whether the benches notice. docs/coverage.md has more."""
