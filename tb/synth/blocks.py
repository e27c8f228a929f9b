"""Shares a flat netlist out among the blocks of its design, so that one mapping serves them all.

Flip-flops and RAMs keep their place in the hierarchy. Mapping does not respect it, so a LUT counts
for the block whose flip-flop or RAM follows it most closely, and a path for the block it ends in.
"""

import re
from collections import defaultdict, deque
from dataclasses import dataclass

from msgengine.tb.build import Design
from msgengine.tb.synth.netlist import LogicPath, Netlist

REST = "(ports and glue)"
_WRAPPERS = ("control",)  # which only wire blocks together


@dataclass
class Share:
    luts: int = 0
    flip_flops: int = 0
    ram_bits: int = 0
    levels: int = 0


def share_out(design: Design, netlist: Netlist, paths: list[LogicPath]) -> dict[str, Share]:
    """Each block's share, by name. The shares add up to the whole."""
    modules = re.findall(rf"^module \\{design.top}\.(\S+)", design.files()[f"{design.top}.v"], re.M)
    blocks = {name for name in modules if name.rpartition(".")[0] in ("", *_WRAPPERS)}
    blocks -= set(_WRAPPERS)

    def block_of(name: str) -> str:
        scopes = name.split(".")
        found = blocks & {scopes[0], ".".join(scopes[:2])}
        return found.pop().rpartition(".")[2] if found and scopes[1:] else REST

    shares: dict[str, Share] = defaultdict(Share)
    for name in netlist.flip_flops:
        shares[block_of(name)].flip_flops += 1
    for name, bits in netlist.rams.items():
        shares[block_of(f"{name}.")].ram_bits += bits
    for path in paths:
        share = shares[block_of(path.end)]
        share.levels = max(share.levels, path.levels)
    drivers, seen = netlist.drivers, set()
    pending = deque((net, block_of(end)) for net, end in netlist.ends)
    while pending:
        net, block = pending.popleft()
        if net not in seen:
            seen.add(net)
            shares[block].luts += net in netlist.luts
            pending += ((source, block) for source in drivers.get(net, ()))
    shares[REST].luts += len(netlist.luts.keys() - seen)
    return dict(sorted(shares.items(), key=lambda item: (item[0] == REST, item[0])))
