"""The entry point: starts MPI, lets one rank speak, and turns failures into exit statuses."""

import io
import os
import sys
import time
import traceback
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from typing import NoReturn

from distfv.errors import DistfvError, InputError

#: When the program began, as near as Python can tell.
STARTED = time.perf_counter()


def main() -> NoReturn:
    # Ranks and kernels use the cores; BLAS threads in each rank would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        import mpi4py

        mpi4py.rc.thread_level = "funneled"
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        print(
            "error: found no MPI library. Load an MPI module, or `pip install mpich`",
            file=sys.stderr,
        )
        sys.exit(InputError.status)

    comm = MPI.COMM_WORLD
    try:
        with ExitStack() as quiet:
            if comm.rank:
                quiet.enter_context(redirect_stdout(io.StringIO()))
                quiet.enter_context(redirect_stderr(io.StringIO()))
            elif isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(line_buffering=True, errors="replace")
            from distfv.cli.commands import app

            app(prog_name="distfv")
        status, is_shared = 0, True
    except DistfvError as error:
        status, is_shared = error.status, error.is_shared
        if comm.rank == 0 or not is_shared:
            print(f"error: {error}", file=sys.stderr, flush=True)
    except Exception:
        status, is_shared = 1, False
        print(f"rank {comm.rank} failed:\n{traceback.format_exc()}", file=sys.stderr, flush=True)
    if comm.size > 1 and not is_shared:
        comm.Abort(status)  # the other ranks may be waiting for this one
    sys.exit(status)
