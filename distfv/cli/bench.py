"""The bench command. Set-up, compilation and warm-up are left out; the slowest rank counts."""

import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from distfv.backends.base import Backend
from distfv.backends.layout import Layout
from distfv.cli.opening import describe_ranks, shared_backend
from distfv.errors import InputError
from distfv.examples.synthetic import radial_dam_break, wet_storm
from distfv.grid import Box
from distfv.kernels.ops import Memory, Value
from distfv.models.shallow_water.problem import REALS, Flood
from distfv.models.shallow_water.simulation import Simulation, read_start
from distfv.parallel.world import World

_STEPS = 100


def run_benchmarks(
    world: World,
    name: str | None,
    cells: int | None,
    backend_name: str,
    precision: str | None,
    as_json: bool,
) -> None:
    with world.together():
        if name and name not in _BENCHMARKS:
            raise InputError(
                f"there is no benchmark {name!r}: choose from {', '.join(_BENCHMARKS)}"
            )
        if precision and precision not in REALS:
            raise InputError(f"--precision is one of {', '.join(REALS)}, not {precision!r}")
    backend = shared_backend(world, backend_name, REALS[precision or "double"])
    ranks = describe_ranks(world, backend)
    if not as_json:
        print(ranks)
    cells = cells or (4096**2 * world.size if backend.pace > 1e9 else 1024**2)
    reports = []
    for one in [name] if name else _BENCHMARKS:
        for word in [precision] if precision else ["double"] if name else REALS:
            report = {"name": one, "precision": word, "ranks": world.size, "backend": backend.name}
            report |= {
                "device": backend.device,
                **_BENCHMARKS[one](world, backend, cells, REALS[word]),
            }
            reports.append(report)
            if not as_json:
                bandwidth = f", {report['bandwidth']:.1f} GB/s" if "bandwidth" in report else ""
                print(
                    f"{one:15}{word:8}{report['cells']:>13,} cells "
                    f"{report['rate']:>10,.1f} M updates/s{bandwidth}"
                )
    if as_json:
        print(json.dumps(reports[0] if name else reports))


def _timed(world: World, backend: Backend, work: Callable[[], object]) -> float:
    backend.synchronize()
    world.barrier()
    start = time.perf_counter()
    work()
    backend.synchronize()
    return max(world.everyones(time.perf_counter() - start))


def _flood(
    make: Callable[[int, str], Flood], world: World, backend: Backend, cells: int, real: str
) -> dict[str, Any]:
    flood = make(cells, real)
    simulation = Simulation(read_start(flood, world), backend)
    simulation.advance(1e6)
    step = simulation.stepper.step
    simulation.run(4 * step)
    warm_steps, warm_time = simulation.stepper.steps, simulation.time
    seconds = _timed(world, backend, lambda: simulation.run(warm_time + _STEPS * step))
    steps = simulation.stepper.steps - warm_steps
    return {
        "cells": flood.grid.box.size,
        "steps": steps,
        "seconds": seconds,
        "rate": flood.grid.box.size * steps / seconds / 1e6,
        "seconds_per_simulated_second": seconds / (simulation.time - warm_time),
        "checksum": simulation.checksum(),
    }


def copy_field(source: Value, target: Memory) -> None:
    target[0] = source


def _copy(world: World, backend: Backend, cells: int, real: str) -> dict[str, Any]:
    """A field copied by a generated kernel, eight times the cells so as to be out of cache."""
    layout = Layout(Box((0,), (max(8 * cells // world.size, 1),)), 0)
    with world.together():
        host = layout.zeros(real)
        host[...] = 1
        source, target = backend.array(host, layout), backend.array(layout.zeros(real, 1), layout)
        launch = backend.stencil(copy_field, [layout.box], real, source=source, target=target)
        launch()
    seconds = (
        min(_timed(world, backend, lambda: [launch() for _ in range(10)]) for _ in range(3)) / 10
    )
    rate = layout.box.size * world.size / seconds
    return {
        "cells": layout.box.size * world.size,
        "seconds": seconds,
        "rate": rate / 1e6,
        "bandwidth": 2 * np.dtype(real).itemsize * rate / 1e9,
    }


_BENCHMARKS: dict[str, Callable[[World, Backend, int, str], dict[str, Any]]] = {
    "shallow-water": partial(_flood, radial_dam_break),
    "flood": partial(_flood, wet_storm),
    "copy": _copy,
}
