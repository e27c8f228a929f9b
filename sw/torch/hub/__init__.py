"""The process that owns a job's simulated cluster. It does not import torch.

Ranks reach it over a `link`, once `admission` has let them in, and send it `messages`. `matching`
finds the calls that belong together, and `runner` compiles them to WQEs and runs them.

The driver is global over ranks, so it runs here, and only calls and tensors' bytes cross a link.
"""
