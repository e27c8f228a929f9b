"""Some or all of a cluster's ranks, with a method for each collective."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from msgengine.sw import arguments
from msgengine.sw.algorithms import AlgorithmLike
from msgengine.sw.arguments import Arrays, Counts
from msgengine.sw.compiler import Program
from msgengine.sw.compiler.device_counts import DeviceAllToAllv
from msgengine.sw.driver import Driver, Stream
from msgengine.sw.driver.driver import STREAM_CONTEXTS
from msgengine.sw.elements import TypeLike, element_type
from msgengine.sw.execution import Result, execute
from msgengine.sw.schedule.collective import find_collective


class Group:
    """Its ranks, roots included, are numbered from 0 in the order of `members`.

    A collective takes one array a rank. `in_place` is about device memory: the caller's arrays
    never change. `algorithm` is a name, a file's path, or a function that fills a `Schedule`.
    """

    def __init__(
        self, driver: Driver, members: tuple[int, ...], stream: Callable[[], Stream]
    ) -> None:
        self.driver = driver
        self.topology = driver.simulation.topology
        self.members = members
        self.ranks = len(members)
        self._get_stream = stream

    def group(self, ranks: Iterable[int]) -> "Group":
        """Some of these ranks, in any order. The others take no part in its collectives."""
        chosen = arguments.checked_group(ranks, self.ranks)
        return Group(self.driver, tuple(self.members[rank] for rank in chosen), self._get_stream)

    def all_reduce(
        self,
        arrays: Arrays,
        op: str = "sum",
        algorithm: AlgorithmLike = "auto",
        in_place: bool = False,
    ) -> Result:
        """Give every rank the reduction of all ranks' arrays, element by element."""
        return self._run("all_reduce", arrays, algorithm, in_place, op=op)

    def reduce_scatter(
        self,
        arrays: Arrays,
        op: str = "sum",
        algorithm: AlgorithmLike = "auto",
        in_place: bool = False,
    ) -> Result:
        """Cut that reduction into equal blocks, and give block r to rank r."""
        return self._run("reduce_scatter", arrays, algorithm, in_place, op=op)

    def all_gather(
        self, arrays: Arrays, algorithm: AlgorithmLike = "auto", in_place: bool = False
    ) -> Result:
        """Give every rank all the arrays, joined in rank order."""
        return self._run("all_gather", arrays, algorithm, in_place)

    def all_to_all(
        self, arrays: Arrays, algorithm: AlgorithmLike = "auto", in_place: bool = False
    ) -> Result:
        """Cut each array into equal blocks, and give rank r every block r, in rank order."""
        return self._run("all_to_all", arrays, algorithm, in_place)

    def all_to_all_v(
        self,
        arrays: Arrays,
        counts: Counts,
        algorithm: AlgorithmLike = "auto",
        in_place: bool = False,
    ) -> Result:
        """The same, with blocks of `counts[source][target]` elements."""
        return self._run("all_to_all_v", arrays, algorithm, in_place, counts=counts)

    def broadcast(
        self,
        arrays: Arrays,
        root: int = 0,
        algorithm: AlgorithmLike = "auto",
        in_place: bool = False,
    ) -> Result:
        """Give every rank the root's array. The others are ignored, and may be None."""
        return self._run("broadcast", arrays, algorithm, in_place, root=root)

    def reduce(
        self,
        arrays: Arrays,
        op: str = "sum",
        root: int = 0,
        algorithm: AlgorithmLike = "auto",
        in_place: bool = False,
    ) -> Result:
        """Give only the root the reduction of all ranks' arrays."""
        return self._run("reduce", arrays, algorithm, in_place, op=op, root=root)

    def gather(
        self,
        arrays: Arrays,
        root: int = 0,
        algorithm: AlgorithmLike = "auto",
        in_place: bool = False,
    ) -> Result:
        """Give only the root all the arrays, joined in rank order."""
        return self._run("gather", arrays, algorithm, in_place, root=root)

    def scatter(
        self,
        arrays: Arrays,
        root: int = 0,
        algorithm: AlgorithmLike = "auto",
        in_place: bool = False,
    ) -> Result:
        """Give rank r block r of the root's array. The others are ignored, and may be None."""
        return self._run("scatter", arrays, algorithm, in_place, root=root)

    def send_recv(
        self, arrays: Arrays, algorithm: AlgorithmLike = "auto", in_place: bool = False
    ) -> Result:
        """Give each rank's array to the next rank, and the last one's to rank 0."""
        return self._run("send_recv", arrays, algorithm, in_place)

    def barrier(self, algorithm: AlgorithmLike = "auto") -> Result:
        """No rank ends before every rank has begun."""
        return self._run("barrier", [np.empty(0, np.float32)] * self.ranks, algorithm, False)

    def compile(
        self,
        collective: str,
        count: int | Counts,
        dtype: TypeLike,
        *,
        op: str = "sum",
        root: int = 0,
        algorithm: AlgorithmLike = "auto",
        in_place: bool = False,
        contexts: int = STREAM_CONTEXTS,
    ) -> Program:
        """A collective for a stream with at least `contexts` contexts. Recent ones are cached.

        `count` is the elements in one block, as in NCCL; for all_to_all_v, it is the `counts`.
        """
        return arguments.compile_collective(
            self.topology,
            collective,
            count,
            dtype,
            op=op,
            root=root,
            algorithm=algorithm,
            in_place=in_place,
            contexts=contexts,
            group=self.members,
        )

    def compile_device_all_to_all_v(
        self,
        send_capacity: int,
        recv_capacity: int,
        dtype: TypeLike,
        *,
        width: int = 1,
        contexts: int = STREAM_CONTEXTS,
    ) -> DeviceAllToAllv:
        """An AllToAllv that reads its counts in device memory: `Stream.bind_device_all_to_all_v`.

        Capacities and counts are in items of `width` elements.
        """
        capacities, element = (send_capacity, recv_capacity), element_type(dtype)
        return DeviceAllToAllv(self.topology, self.members, capacities, element, width, contexts)

    def _run(
        self,
        name: str,
        arrays: Arrays,
        algorithm: AlgorithmLike,
        in_place: bool,
        op: str = "sum",
        root: int = 0,
        counts: Counts | None = None,
    ) -> Result:
        collective = find_collective(name)
        inputs = arguments.checked_arrays(collective, arrays, self.ranks, root)
        count, model = arguments.count_of(collective, inputs, root, counts), inputs[root]
        program = self.compile(
            name, count, model.dtype, op=op, root=root, algorithm=algorithm, in_place=in_place
        )
        flat = [array.reshape(-1) for array in inputs]
        with execute(self.driver, self._get_stream(), program, flat) as (result, read_output):
            outputs = [
                read_output(rank).reshape(arguments.output_shape(program, rank, model.shape))
                for rank in range(self.ranks)
            ]
        return replace(result, outputs=outputs)
