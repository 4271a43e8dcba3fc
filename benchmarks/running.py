"""Runs distfv and its peers as users do, each in a process of its own."""

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

#: Runs distfv, and leaves each rank's peak memory in a file.
_MEASURED = (
    "import atexit, os, resource; "
    "atexit.register(lambda: open(f'peak-{os.getpid()}', 'w')"
    ".write(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024))); "
    "import distfv.__main__"
)


@dataclass(frozen=True)
class Options:
    #: The command that runs a peer, and the folder of public data.
    peers: str | None
    data: Path | None
    repeats: int

    def medians(self, **trials):
        """Of what each trial returns. They take turns, so that noise hits all alike."""
        rounds = [{name: trial() for name, trial in trials.items()} for _ in range(self.repeats)]
        return {name: statistics.median(one[name] for one in rounds) for name in trials}

    def peer(self, words):
        output = subprocess.check_output(shlex.split(f"{self.peers} {words}"), text=True)
        return json.loads(output.splitlines()[-1])


def run(case, end=None, ranks=1, threads=1, cache=None):
    """The summary of a run, with the seconds of the whole process and each rank's peak bytes."""
    with tempfile.TemporaryDirectory() as name:
        folder, start = Path(name), time.perf_counter()
        (folder / "case.toml").write_text(case if end is None else f"time.end = {end}\n{case}")
        launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
        words = [sys.executable, "-c", _MEASURED, "run", "case.toml", "--backend", "cpu"]
        env = os.environ | {"OMP_NUM_THREADS": str(threads)}
        env |= {"DISTFV_CACHE": str(folder / cache)} if cache else {}
        done = subprocess.run([*launcher, *words], cwd=folder, env=env, capture_output=True)
        assert not done.returncode, done.stderr
        summary = json.loads((folder / "case-results/summary.json").read_text())
        summary["seconds"]["process"] = time.perf_counter() - start
        return summary | {"peaks": [int(path.read_text()) for path in folder.glob("peak-*")]}


def seconds(case, end=None, of="stepping", **how):
    """A trial that gives those of one phase of a run."""
    return lambda: run(case, end, **how)["seconds"][of]


def phases(options, case, end=None):
    """The median seconds of stepping, and of the whole process."""
    runs = [run(case, end)["seconds"] for _ in range(options.repeats)]
    return [figure(statistics.median(x[key] for x in runs)) for key in ("stepping", "process")]


def nanoseconds(case, end):
    """A trial that gives those of a cell-step."""

    def trial():
        found = run(case, end)
        return 1e9 * found["seconds"]["stepping"] / found["steps"] / found["cells"]

    return trial


def bench(*words):
    """What the bench command reports on one core."""
    command = [
        sys.executable,
        "-m",
        "distfv",
        "bench",
        *map(str, words),
        "--backend",
        "cpu",
        "--json",
    ]
    return json.loads(subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}))


def box(*cells):
    """The grid of a unit square or cube."""
    return f"grid = {{ bounds = {[[0, 1]] * len(cells)}, cells = {[*cells]} }}\n"


def figure(x):
    """To three digits."""
    return f"{x:,.0f}" if x >= 100 else f"{x:#.3g}"
