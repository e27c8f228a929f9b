"""The benches: each module or package here is found by the runner. See docs/benches.md."""
