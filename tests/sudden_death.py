"""Runs distfv, and kills the first rank with SIGKILL at the nth step of its work on the results.

Usage: python -m tests.sudden_death N ARGUMENTS...

A write that is hit is left half done: part of a slab or of the gauge rows reaches the file.
"""

import os
import signal
import sys
from pathlib import Path

from mpi4py import MPI

from distfv.cli.main import main
from distfv.io import files, netcdf, results
from distfv.models.shallow_water.simulation import Simulation

remaining = int(sys.argv.pop(1))


def fatal(owner, name, half_do=None):
    original = getattr(owner, name)

    def wrapped(*arguments, **named):
        global remaining
        remaining -= 1
        if remaining == 0 and MPI.COMM_WORLD.rank == 0:
            if half_do:
                half_do(original, *arguments)
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments, **named)

    setattr(owner, name, wrapped)


def half_a_slab(write, file, name, frame, box, values):
    rows = len(values) // 2 + 1
    write(file, name, frame, box.spanning(1, box.lo[1], box.lo[1] + rows), values[:rows])


def half_the_rows(write, path, *more):
    write(path, *more)
    os.truncate(path, path.stat().st_size - 9)


fatal(netcdf.GridFile, "write", half_a_slab)
fatal(results, "write_rows", half_the_rows)
for owner, name in [
    (netcdf, "_define_axes"),
    (netcdf.GridFile, "write_time"),
    (netcdf.GridFile, "sync"),
    (files, "flush_to_disk"),
    (Path, "replace"),
    (Path, "unlink"),
    (Simulation, "advance"),
]:
    fatal(owner, name)
main()
