"""PyTorch's backends. docs/pytorch.md is their manual, and `msgengine.torch` their public part.

Each process of a job is a rank. Its `communicator` turns tensors into calls, which its `session`
sends to the `hub`: one more process, which owns the simulated cluster. `process_group` (c10d) and
`comms` (torchcomms) are thin fronts of the communicator.

`import torch` loads this package, through `plugin`, so this file imports nothing.
"""
