"""Building blocks that the engine, doorbell and dispatcher share."""
