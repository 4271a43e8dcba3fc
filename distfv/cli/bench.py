"""The bench command, and its benchmarks of models and of memory."""

import json
import statistics
from collections import defaultdict
from typing import Any

import numpy as np

from distfv.backends.layout import Layout
from distfv.cli.bench_elements import ELEMENTS, measure_elements
from distfv.cli.bench_solvers import SOLVES, measure_solve
from distfv.cli.opening import describe_ranks
from distfv.cli.timing import REPEATS, Bench
from distfv.errors import InputError
from distfv.examples import gases, liquids, synthetic
from distfv.grid import Box
from distfv.kernels.copies import copy_field
from distfv.models.flow import Flow
from distfv.models.opening import open_model
from distfv.parallel.execution import Execution
from distfv.parallel.selection import shared_backend
from distfv.parallel.world import World
from distfv.precision import REALS
from distfv.runs.summary import machinery

BENCHMARKS = {**synthetic.BENCHMARKS, **gases.BENCHMARKS, **liquids.BENCHMARKS}
#: Those whose ranks work together.
SCALABLE = (*BENCHMARKS, *SOLVES, *ELEMENTS)
NAMES = (*SCALABLE, "copy")

_STEPS = 32


def run_benchmarks(
    world: World,
    name: str | None,
    cells: int | None,
    backend_name: str,
    precision: str | None,
    execution: Execution,
    as_json: bool,
    degree: int | None = None,
) -> None:
    with world.together():
        if name and name not in NAMES:
            raise InputError(f"there is no benchmark {name!r}: choose from {', '.join(NAMES)}")
        if degree and name and name not in ELEMENTS:
            raise InputError(f"--degree goes only with {', '.join(ELEMENTS)}")
        if precision and precision not in REALS:
            raise InputError(f"--precision is one of {', '.join(REALS)}, not {precision!r}")
    backend = shared_backend(world, backend_name, REALS[precision or "double"])
    ranks = describe_ranks(world, backend)
    usual = world.roots(4096**2 * world.size if backend.pace > 1e9 else 1024**2)
    reports = []
    if not as_json:
        print(ranks)
    for one in [name] if name else NAMES:
        count = cells or usual
        if one in ELEMENTS and not (name and cells):  # as many unknowns as the others have cells
            count = max(count // (degree or ELEMENTS[one]) ** 3, 1)
        for word in [precision] if precision else ["double"] if name else REALS:
            bench = Bench(world, backend, execution, count, REALS[word], degree)
            reports.append(report := {"name": one, "precision": word, **_measure(bench, one)})
            bandwidth = f", {report['bandwidth']:.1f} GB/s" if "bandwidth" in report else ""
            if not as_json:
                print(
                    f"{one:15}{word:8}{report['cells']:>13,} cells "
                    f"{report['rate']:>10,.1f} M updates/s{bandwidth}"
                )
    if as_json:
        print(json.dumps(reports[0] if name else reports))


def _measure(bench: Bench, name: str) -> dict[str, Any]:
    if name in BENCHMARKS:
        return _measure_model(bench, name)
    if name in SOLVES:
        return measure_solve(bench, name)
    return measure_elements(bench, name) if name in ELEMENTS else _measure_copy(bench)


def _measure_model(bench: Bench, name: str) -> dict[str, Any]:
    """The median of some equal spans of a run, then one more with each phase timed."""
    problem: Any = BENCHMARKS[name](bench.cells, bench.real)
    simulation = open_model(problem, bench.world, bench.backend, bench.execution, 0.0)
    stepper, cells = simulation.stepper, simulation.share.total
    simulation.advance(1e6, most=1)
    span = _STEPS * stepper.step
    simulation.run(span / 4)
    spans = []
    for _ in range(REPEATS):
        first = stepper.steps
        seconds = bench.timed(simulation.run, simulation.time + span)
        spans.append(
            (cells * (stepper.steps - first) / seconds / 1e6, stepper.steps - first, seconds)
        )
    rate, steps, seconds = statistics.median_low(spans)

    first, simulation.replay.seconds = stepper.steps, defaultdict(float)
    bench.timed(simulation.run, simulation.time + span / 2)
    everyones = bench.world.everyones(simulation.replay.seconds)
    phases = {
        phase: np.array([one[phase] for one in everyones]) / (stepper.steps - first)
        for phase in dict.fromkeys(phase for one in everyones for phase in list(one))
    }
    return {
        "cells": cells,
        "cells_computed": sum(bench.world.everyones(simulation.computed)),
        "steps": steps,
        "seconds": seconds,
        "rate": rate,
        "rate_range": [min(spans)[0], max(spans)[0]],
        "phase_seconds": {
            phase: {"least": x.min(), "mean": x.mean(), "most": x.max()}
            for phase, x in phases.items()
        },
        # A solver's last bits depend on the ranks, so they would prove nothing.
        "checksum": "" if isinstance(problem, Flow) else simulation.checksum(),
        **machinery(simulation.transport, simulation.overlap),
    }


def _measure_copy(bench: Bench) -> dict[str, Any]:
    """A field copied by a generated kernel, with eight times the cells to miss the cache."""
    world, backend, real = bench.world, bench.backend, bench.real
    layout = Layout(Box((0, 0), (4096, max(8 * bench.cells // world.size // 4096, 1))), 0)
    world.require_memory(2 * layout.size * np.dtype(real).itemsize, "this benchmark")
    with world.together():
        host = layout.zeros(real)
        host[...] = 1
        source = backend.array(host, layout)
        target = backend.array(layout.zeros(real, 1), layout)
        launch = backend.stencil(copy_field, [layout.box], real, source=source, target=target)
    seconds = min(bench.timed(backend.record([launch] * 10)) for _ in range(REPEATS)) / 10
    rate = layout.box.size * world.size / seconds
    return {
        "cells": layout.box.size * world.size,
        "seconds": seconds,
        "rate": rate / 1e6,
        "bandwidth": 2 * np.dtype(real).itemsize * rate / 1e9,
        "ranks": world.size,
        "backend": backend.name,
    }
