"""How halos and reductions travel between the devices of different ranks."""

from collections.abc import Mapping
from dataclasses import dataclass

from mpi4py import MPI

from distfv.backends.base import Array, Launch, nothing
from distfv.parallel.world import World

_HALO_TAG = 1


@dataclass(frozen=True)
class Parcels:
    """A buffer, and the stretch of it that belongs to each peer."""

    buffer: Array
    stretches: Mapping[int, slice]


class HostTransport:
    """MPI on host memory, staged from and to the device. It is right with any MPI library."""

    name = "host"

    def __init__(self, world: World) -> None:
        self.world = world

    def messages(self, outgoing: Parcels, incoming: Parcels) -> tuple[Launch, Launch]:
        """Launches that start sending the packed buffers, and that finish receiving."""
        comm, backend = self.world.comm, outgoing.buffer.backend
        sent, received = backend.mirror(outgoing.buffer), backend.mirror(incoming.buffer)
        requests = [
            make(mirror.host[stretch], peer, _HALO_TAG)
            for make, mirror, parcels in (
                (comm.Recv_init, received, incoming),
                (comm.Send_init, sent, outgoing),
            )
            for peer, stretch in parcels.stretches.items()
        ]

        def start() -> None:
            sent.pull()  # which also waits for the last push out of the memory that we receive in
            MPI.Prequest.Startall(requests)

        def finish() -> None:
            self.world.wait(requests)
            received.push()

        return start, finish

    def maximum(self, table: Array, slot: int) -> Launch:
        """A launch that makes one entry the largest over all ranks. It must not be NaN."""
        if self.world.size == 1:
            return nothing
        mirror = table.backend.mirror(table)
        entry = mirror.host[slot : slot + 1]

        def reduce() -> None:
            mirror.pull()
            self.world.wait([self.world.comm.Iallreduce(MPI.IN_PLACE, entry, MPI.MAX)])
            mirror.push()

        return reduce
