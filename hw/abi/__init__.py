"""Every format, defined once. Plain Python, so that software loads it without Amaranth."""
