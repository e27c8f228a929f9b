"""The three tops, spoken to in bytes that are written out by hand.

Nothing here comes from `hw.abi`, so a change to a format cannot change both sides of a check.
Hex is in memory order, with a space between fields, and the bytes after it are zero.
"""
