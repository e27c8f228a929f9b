"""What surrounds the RTL in every simulator. Models move bytes and take time, and no more."""
