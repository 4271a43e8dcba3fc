"""A netCDF file that all ranks write together. Every method is collective.

Where the netCDF library has PnetCDF, each rank writes its own cells. Otherwise they pass through
the first rank, one bounded slab at a time.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import netCDF4
from numpy.typing import NDArray

from distfv.grid import Box
from distfv.io.files import flush_to_disk, writing
from distfv.io.netcdf import GridFile
from distfv.parallel.subdomain import Subdomain


class SharedFile:
    """Opens a file that has been created, and closed, already. It holds a `box` of the grid."""

    def __init__(self, path: Path, subdomain: Subdomain, real: str, box: Box) -> None:
        self._box = box
        self._subdomain, self._real, self._world = subdomain, real, subdomain.world
        self.is_parallel = bool(netCDF4.__has_pnetcdf_support__) and self._world.size > 1
        self._file = None
        with self._world.together():
            if self.is_parallel or self._world.is_root:
                self._file = GridFile.open(path, self._world.comm if self.is_parallel else None)

    def write(self, name: str, read: Callable[[Box], NDArray[Any]], frame: int = 0) -> None:
        """`read` gives the values in a box of this rank's cells."""

        def write(box: Box, values: NDArray[Any]) -> None:
            assert self._file is not None
            self._file.write(name, frame, box.moved([-i for i in self._box.lo]), values)

        if not self.is_parallel:
            self._subdomain.collect(read, self._real, write, self._box)
            return
        with self._world.together():
            for slab in (self._subdomain.box & self._box).slabs():
                write(slab, read(slab))

    def end_frame(self, frame: int, time: float) -> None:
        """Make a frame visible to readers."""
        with self._world.together():
            if self._file and self._world.is_root:
                self._file.write_time(frame, time)
        with self._world.together():
            if self._file:
                self._file.sync()

    def flush(self) -> None:
        """Make every ended frame survive a loss of power."""
        with self._world.together():
            if self._file:
                with writing(self._file.path):
                    flush_to_disk(self._file.path)

    def close(self) -> None:
        with self._world.together():
            if self._file:
                self._file.close()
        self.flush()
