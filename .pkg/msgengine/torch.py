"""What a PyTorch job can set and read. The backend itself needs no import: see docs/pytorch.md."""

from msgengine.sw.torch.errors import CollectiveError
from msgengine.sw.torch.figures import counters, history
from msgengine.sw.torch.hub.messages import Timing
from msgengine.sw.torch.options import Options

__all__ = ["CollectiveError", "Options", "Timing", "counters", "history"]
