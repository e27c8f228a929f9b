"""The near-memory compute unit, which runs REDUCE and COPY."""
