"""WQEs written by hand."""

from msgengine.sw.wqe.builder import Subgraph, Wqe

__all__ = ["Subgraph", "Wqe"]
