"""Schedules in the XML of MSCCL and RCCL.

`parser` reads a file, `order` puts its steps in a sequence, `dataflow` follows each chunk through
that, and `importer` writes the result as a `Schedule`. docs/verify.md describes the import.
"""
