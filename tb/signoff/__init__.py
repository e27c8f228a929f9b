"""The long runs of `make signoff`, a module a step. Each can be run alone."""
