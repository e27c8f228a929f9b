"""The RTL, in Amaranth, and the formats that it shares with software."""
