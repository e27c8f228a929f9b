"""Fuzzers of the readers. docs/random-testing.md has the method.

`readers` lists each with its valid samples, `mutations` damages those, and `attempt` judges what
the reader makes of the result.
"""
