"""The dispatcher: packets, errors, rings, timing and sleep."""
