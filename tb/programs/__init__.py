"""Random programs, run on the RTL and on the reference. docs/random-testing.md has the method.

`generator` draws WQEs over the memory of `arena`, and `strands` orders those that conflict.
`trial` runs them on a cluster of some `shape`, and `issue_order` judges the events.
"""
