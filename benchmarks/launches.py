"""Rows of what the host asks of a GPU in a step, counted on OpenCL.

As a program, it is the distfv command, and prints its first rank's counts last.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.floods import DAM_BREAK, HILLS
from benchmarks.peers import CAVITY, POISSON, QUADRANTS
from benchmarks.running import box

_STORM = f"grid = {{ bounds = [[0, 800], [0, 800]], spacing = 8 }}{HILLS}rain.rate = 50\n"
_ELEMENTS = 'scheme = { method = "spectral-element", degree = 4 }'
_CASES = {
    "A storm": f"{_STORM}time.end = 500",
    "A refined flood": DAM_BREAK.replace("1024", "64")
    + "time.end = 5\nrefine = [{ level = 2, box = [[-1, 1], [-1, 1]] }]",
    "A gas": f"time.end = 0.8\n{box(128, 128)}{QUADRANTS}",
    "An incompressible flow": f"time.end = 2\n{box(96, 96)}{CAVITY.format('incompressible', 1e-3)}",
    "A lattice": f"time.end = 2\n{box(96, 96)}{CAVITY.format('lattice-boltzmann', 1e-3)}",
    "An iteration of multigrid on 48^3": box(48, 48, 48) + POISSON.format("z"),
    "An iteration of p-multigrid on 10^3": box(10, 10, 10) + POISSON.format("z") + _ELEMENTS,
}


def launches(options):
    for name, case in _CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "case.toml")).write_text(case)
            words = [sys.executable, "-m", __name__, "run", path, "-o", Path(folder, "results")]
            outputs = [
                subprocess.check_output(
                    ["mpirun", "-n", ranks, *words, "--overwrite", "--backend", "opencl"],
                    cwd=Path(__file__).parents[1],
                    text=True,
                )
                for ranks in "12"
            ]
        yield name, *(output.splitlines()[-1] for output in outputs)


SECTIONS = (launches,)


def _counted_command():
    import pyopencl

    from distfv.backends.opencl import OpenclBackend
    from distfv.cli.main import main
    from distfv.runs.driver import Driver

    counts, opening, running = Counter(), OpenclBackend.__init__, Driver.run

    def count(name, kind):
        function = getattr(pyopencl, name)
        setattr(pyopencl, name, lambda *x, **y: counts.update([kind(x)]) or function(*x, **y))

    def open_as_gpu(backend, *arguments):
        opening(backend, *arguments)
        backend.pace = 5e9  # which sets the length of a batch

    def run(driver):
        counts.clear()
        status, model = running(driver), driver._simulation
        steps = model.steps or model.summary()["solver"]["iterations"]
        print(", ".join(f"{counts[x] / steps:.1f}" for x in ("launch", "upload", "wait")))
        return status

    count("enqueue_nd_range_kernel", lambda _: "launch")
    count("enqueue_copy", lambda x: "upload" if isinstance(x[1], pyopencl.Buffer) else "wait")
    OpenclBackend.__init__, Driver.run = open_as_gpu, run
    main()


if __name__ == "__main__":
    _counted_command()
