"""The reference's decoder, which the verifier uses too. It shares no logic with the RTL."""

from msgengine.sw.wqe.legality import check, decode, extent, source_addresses

__all__ = ["check", "decode", "extent", "source_addresses"]
