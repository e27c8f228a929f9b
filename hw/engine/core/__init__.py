"""The engine's RISC-V core, and what joins it to the rest of the engine."""
