"""One rank: its tops in the kernel, joined to each other and to the models."""

import ctypes
from collections.abc import Callable
from functools import partial

from msgengine.hw.abi import posted
from msgengine.hw.abi.posted import Target
from msgengine.tb.models.axi_slave import Beat
from msgengine.tb.native.bridge import Kernel, Listener
from msgengine.tb.native.libraries import compiled_top
from msgengine.tb.native.memory import KernelMemory
from msgengine.tb.simulators.registers import RegisterPort
from msgengine.tb.simulators.rtl_device import RtlDevice, Surroundings
from msgengine.tb.simulators.tops import POLLING_PORT, Place, own_latency, straps_by_place, top_name


class KernelTop:
    """The channels of one top that Python drives or listens to."""

    def __init__(self, kernel: Kernel, rank: int, place: Place, straps: dict[str, int]) -> None:
        compiled = compiled_top(place[0])
        self.name = top_name(rank, place)
        self.number = kernel.add_top(rank, self.name, compiled.make)
        self.pinout = compiled.pinout
        self._kernel = kernel
        self._prefixes = {each.name: each.prefix.encode() for each in self.pinout.channels}
        self.inputs = {
            each.name: kernel.new_channel()
            for each in self.pinout.channels
            if each.is_input and each.name.startswith("s_")
        }
        for name in sorted(self.inputs.keys() - {"s_axis"}):
            self._call("open_input", self._prefixes[name], self.inputs[name])
        for strap, value in straps.items():
            self._call("set_strap", strap.encode(), value)

    def send(self, channel: str, beat: Beat, cycle: int = 0) -> None:
        """Queue a beat for an input channel, to be offered from `cycle` on."""
        self._kernel.send(cycle, self.inputs[channel], beat)

    def listen(self, channel: str, listener: Listener) -> None:
        self._call("open_output", self._prefixes[channel], self._kernel.new_channel(listener))

    def listen_to_events(self, listener: Listener) -> None:
        """The beat's `data` is the event port."""
        self._call("open_events", self._kernel.new_channel(listener))

    def serve_memory(self, port: str, latency: int | None) -> None:
        self._call("serve_memory", port.encode(), port == POLLING_PORT, latency or 0)

    def join_network(self, address: int, listener: Listener) -> None:
        """`listener` sees the posted writes that are for no top, and those of watched kinds."""
        outbox = self._kernel.new_channel(listener)
        self._call("join_network", address, self.inputs["s_axis"], outbox)

    def read(self, output: str) -> int:
        value = ctypes.c_uint64()
        self._call("read_output", output.encode(), ctypes.byref(value))
        return value.value

    def _call(self, function: str, *arguments: object) -> None:
        self._kernel.call(function, self.number, *arguments)


class NativeChip(RtlDevice):
    def __init__(self, rank: int, kernel: Kernel, around: Surroundings) -> None:
        super().__init__(rank, KernelMemory(kernel, rank), around)
        self.tops = {
            place: KernelTop(kernel, rank, place, straps)
            for place, straps in straps_by_place(around.topology).items()
        }
        self._active, self._active_at = False, -1.0
        self.links: list[int] = []
        """The channel that takes the transport's commands to each doorbell unit."""
        for (block, unit), top in self.tops.items():
            for port in top.pinout.memory_ports:
                top.serve_memory(port, own_latency(around.topology, block))
            address = posted.ADDRESS.pack(target=block, unit=unit)
            top.join_network(address, partial(self._accept_posted, top.name))
            self.registers[block, unit] = RegisterPort(top.name, top.send, partial(_listen, top))
            if block == Target.ENGINE:
                around.liveness.cores.append(partial(top.read, "core_awake"))
            if block == Target.NIC:
                self.links.append(top.inputs["s_axis_link"])
                top.listen("m_axis_link", partial(self._on_answer, unit))

    @property
    def active(self) -> bool:
        """Asked at each host access, and so read from the kernel only once a cycle."""
        if self._active_at != self._timeline.now:
            self._active_at = self._timeline.now
            self._active = bool(self.tops[Target.DISPATCHER, 0].read("active"))
        return self._active

    def _carry(self, place: Place, arrival: int, beat: Beat) -> None:
        self.tops[place].send("s_axis", beat, arrival)


def _listen(top: KernelTop, channel: str, take: Callable[[Beat], None]) -> None:
    top.listen(channel, lambda _, beat: take(beat))
