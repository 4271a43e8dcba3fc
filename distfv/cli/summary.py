"""What a run or a benchmark says about itself."""

import platform
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import mpi4py
import numpy as np

from distfv import __version__
from distfv.models.shallow_water.simulation import Simulation
from distfv.parallel.selection import most_ranks_on_a_gpu
from distfv.parallel.world import mpi_library

if TYPE_CHECKING:
    from distfv.case.build import Job


def machinery(simulation: Simulation) -> dict[str, Any]:
    """Collective: the ranks, devices and software."""
    world, backend = simulation.subdomain.world, simulation.backend
    return {
        "ranks": world.size,
        "nodes": len(set(world.everyones(world.node))),
        "backend": backend.name,
        "devices": list(dict.fromkeys(world.everyones(backend.device))),
        "ranks_on_a_gpu": most_ranks_on_a_gpu(world, backend),
        "transport": simulation.transport.name,
        "overlap": simulation.overlap,
        "versions": {
            "distfv": __version__,
            "python": platform.python_version(),
            "mpi": mpi_library(),
            "mpi4py": mpi4py.__version__,
            "numpy": np.__version__,
            **backend.versions,
        },
    }


def summarise(job: "Job", simulation: Simulation, inputs: Mapping[str, str]) -> dict[str, Any]:
    """Collective."""
    import netCDF4

    from distfv.io.netcdf import FORMAT_VERSION

    volume, machine = simulation.ledger.balance()[0], machinery(simulation)
    machine["versions"]["netCDF4"] = netCDF4.__version__
    return {
        "format_version": FORMAT_VERSION,
        "steps": simulation.stepper.steps,
        "time": simulation.time,
        "cells": simulation.flood.grid.box.size,
        "cells_with_data": simulation.cells,
        "precision": job.case.precision,
        "checksum": simulation.checksum(),
        "volume": {**asdict(volume), "error": volume.error},
        **machine,
        "fingerprint": inputs,
        "case": job.case.model_dump(mode="json", exclude_none=True),
    }
