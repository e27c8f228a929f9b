"""The cluster that a seed stands for."""

from dataclasses import dataclass, replace
from random import Random
from typing import Self

from msgengine.hw.abi.memory import HBM, SRAM
from msgengine.hw.config import FULL
from msgengine.sw.topology import Topology

_CONTEXT_SPLITS = [(8,), (2,), (4, 4), (1, 3), (3, 2, 1), (2, 2, 2, 2)]
_PAST = 20_000
"""Arenas fill downwards, so they soon cross a line that is this far below their top."""


@dataclass(frozen=True)
class Shape:
    topology: Topology
    contexts: tuple[int, ...]
    """How many of each engine's each stream has."""
    tops: dict[str, int]
    """The address at which every rank's arena ends, in "hbm" and in "sram"."""
    doorbell: str
    sequencer: str
    stall: float

    @classmethod
    def draw(cls, seed: int) -> Self:
        """Nine seeds in a row have each doorbell with each share of stalls.

        One in ten has the firmware sequencer.
        """
        random = Random(f"shape {seed}")
        choice = random.choice
        nics = choice([1, 2, 3, FULL.nics])
        topology = Topology(
            ranks=choice([2, 2, 3, 4]),
            engines=choice([1, 1, 2, 3]),
            nics=nics,
            scale_out_nics=choice([0, nics // 2]),
            hbm_latency_ns=choice([20, 40, 300]),
            sram_latency_ns=choice([8, 20, 60]),
            posted_write_ns=choice([8, 20, 40]),
            ring_read_ns=choice([20, 100]),
            nic_pipeline_ns=choice([8, 20, 40]),
            path_ns=choice([10, 50]),
            cross_rack_path_ns=200,
            packet_payload_bytes=choice([512, 4096]),
        )
        tops = {
            "hbm": choice([2**31 + _PAST, 2**32 + _PAST, HBM.stop]),
            "sram": choice([SRAM.start + 2**26 + _PAST, SRAM.stop]),
        }
        doorbell = "classic" if seed % 3 == 0 else "express"
        sequencer = "firmware" if seed % 10 == 5 else "hardware"
        stall = (0.05, 0.2, 0.5)[seed // 3 % 3]
        return cls(topology, choice(_CONTEXT_SPLITS), tops, doorbell, sequencer, stall)

    def small(self, ranks: int) -> Self:
        """The same on the topology that cocotb runs quickly."""
        return replace(self, topology=Topology.small(ranks))

    def __str__(self) -> str:
        topology = self.topology
        return (
            f"ranks {topology.ranks}, engines {topology.engines}, NICs {topology.nics}, "
            f"contexts by stream {list(self.contexts)}, {self.doorbell} doorbell, "
            f"{self.sequencer} sequencer, stall {self.stall}"
        )
