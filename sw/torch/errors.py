"""The error that PyTorch's users see."""

from torch.distributed import DistBackendError

from msgengine.sw.errors import RunError


class CollectiveError(RunError, DistBackendError):
    """A call was refused, or failed. Code that catches PyTorch's own errors catches it too."""
