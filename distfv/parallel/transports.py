"""How halos and reductions travel between the devices of different ranks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mpi4py import MPI

from distfv.backends.base import Array, Backend, Launch, Mirror, nothing
from distfv.backends.cupy import CupyBackend
from distfv.parallel.world import World

_HALO_TAG = 1


@dataclass(frozen=True)
class Parcels:
    """A buffer, and the stretch of it that belongs to each peer."""

    buffer: Array
    stretches: Mapping[int, slice]


class Transport(ABC):
    """Building one is collective, and so are the launches that it makes."""

    name: str

    def __init__(self, world: World, backend: Backend) -> None:
        self.world, self.backend = world, backend

    @abstractmethod
    def messages(self, outgoing: Parcels, incoming: Parcels) -> tuple[Launch, Launch]:
        """Launches that start sending the packed buffers, and that finish receiving."""

    def maximum(self, table: Array, first: int = 0) -> Launch:
        """A launch that makes each entry from `first` on the largest of all ranks. None is NaN."""
        return self._maximum(table, first) if self.world.size > 1 else nothing

    @abstractmethod
    def _maximum(self, table: Array, first: int) -> Launch: ...


class HostTransport(Transport):
    """MPI on pinned host memory, staged from and to the device. It is right with any MPI."""

    name = "host"

    def messages(self, outgoing: Parcels, incoming: Parcels) -> tuple[Launch, Launch]:
        comm = self.world.comm
        sent, received = self._exposed(outgoing.buffer), self._exposed(incoming.buffer)
        requests = [
            make(mirror.host[stretch], peer, _HALO_TAG)
            for make, mirror, parcels in (
                (comm.Recv_init, received, incoming),
                (comm.Send_init, sent, outgoing),
            )
            for peer, stretch in parcels.stretches.items()
        ]

        def start() -> None:
            sent.pull()  # which also waits for the last use of the memory that we receive in
            MPI.Prequest.Startall(requests)

        def finish() -> None:
            self.world.wait(requests)
            received.push()

        return start, finish

    def _maximum(self, table: Array, first: int) -> Launch:
        mirror = self._exposed(table)
        entries = mirror.host[first:]

        def reduce() -> None:
            mirror.pull()
            self.world.maximum_in_place(entries)
            mirror.push()

        return reduce

    def _exposed(self, array: Array) -> Mirror:
        """The memory that MPI is given for an array."""
        return self.backend.mirror(array)


class DeviceTransport(HostTransport):
    """GPU-aware MPI on the device's own memory. MPI knows no streams, so the host waits first."""

    name = "gpu-mpi"

    def _exposed(self, array: Array) -> Mirror:
        return Mirror(array.data, pull=self.backend.synchronize)


class NcclTransport(Transport):
    """NCCL or RCCL. Everything is queued on the device, and the host never waits."""

    name = "nccl"

    def __init__(self, world: World, backend: Backend) -> None:
        import cupy
        from cupy.cuda import nccl

        assert isinstance(backend, CupyBackend)
        super().__init__(world, backend)
        self._nccl, self._cuda, self._compute = nccl, cupy.cuda, backend.stream
        self._types = {"float32": nccl.NCCL_FLOAT32, "float64": nccl.NCCL_FLOAT64}
        # Halos have a stream of their own, so that they travel while the interior is computed.
        self._halos = cupy.cuda.Stream(non_blocking=True)
        name = world.roots(nccl.get_unique_id() if world.is_root else None)
        self._comm = nccl.NcclCommunicator(world.size, name, world.rank)

    def messages(self, outgoing: Parcels, incoming: Parcels) -> tuple[Launch, Launch]:
        packed, arrived = (self._cuda.Event(disable_timing=True) for _ in range(2))
        calls = [
            (call, parcels.buffer.data[stretch], peer)
            for call, parcels in ((self._comm.recv, incoming), (self._comm.send, outgoing))
            for peer, stretch in parcels.stretches.items()
        ]

        def start() -> None:
            packed.record(self._compute)
            self._halos.wait_event(packed)
            self._nccl.groupStart()
            for call, part, peer in calls:
                call(part.data.ptr, *self._described(part), peer, self._halos.ptr)
            self._nccl.groupEnd()
            arrived.record(self._halos)

        return start, lambda: self._compute.wait_event(arrived)

    def _maximum(self, table: Array, first: int) -> Launch:
        entries = table.data[first:]
        return lambda: self._comm.allReduce(
            entries.data.ptr,
            entries.data.ptr,
            *self._described(entries),
            self._nccl.NCCL_MAX,
            self._compute.ptr,
        )

    def _described(self, part: Any) -> tuple[int, int]:
        return part.size, self._types[part.dtype.name]
