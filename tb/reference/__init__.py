"""A Python interpreter of the hardware's bytes. It shares layouts with the RTL, and no logic."""
