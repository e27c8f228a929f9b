"""Turns a simulator's dump into something that GTKWave opens on a readable story."""

from msgengine.tb.waves.save_file import write_block_save_file, write_save_file

__all__ = ["write_block_save_file", "write_save_file"]
