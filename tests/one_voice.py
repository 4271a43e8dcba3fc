"""A pytest plugin for MPI runs: ranks after the first report only their failures."""

import os
import sys

from mpi4py import MPI

if MPI.COMM_WORLD.rank:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def pytest_runtest_logreport(report):
    if report.failed and MPI.COMM_WORLD.rank:
        print(f"rank {MPI.COMM_WORLD.rank}: {report.longreprtext}", file=sys.stderr, flush=True)
