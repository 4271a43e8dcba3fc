"""What a run or a benchmark says about itself."""

import platform
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import mpi4py
import numpy as np

from distfv import __version__
from distfv.models.model import Model
from distfv.models.stepped import SteppedModel
from distfv.parallel.selection import most_ranks_on_a_gpu
from distfv.parallel.transports import Transport
from distfv.parallel.world import mpi_library

if TYPE_CHECKING:
    from distfv.io.results import Recording


def machinery(transport: Transport, overlap: bool = False) -> dict[str, Any]:
    """Collective: the ranks, devices and software."""
    world, backend = transport.world, transport.backend
    return {
        "ranks": world.size,
        "nodes": len(set(world.everyones(world.node))),
        "backend": backend.name,
        "devices": list(dict.fromkeys(world.everyones(backend.device))),
        "ranks_on_a_gpu": most_ranks_on_a_gpu(world, backend),
        "transport": transport.name,
        "overlap": overlap,
        "versions": {
            "distfv": __version__,
            "python": platform.python_version(),
            "mpi": mpi_library(),
            "mpi4py": mpi4py.__version__,
            "numpy": np.__version__,
            **backend.versions,
        },
    }


def summarise(
    recording: "Recording", simulation: Model, inputs: Mapping[str, str]
) -> dict[str, Any]:
    """Collective."""
    import netCDF4

    from distfv.io.netcdf import FORMAT_VERSION

    machine = machinery(simulation.transport, simulation.overlap)
    machine["versions"]["netCDF4"] = netCDF4.__version__
    limit = {}
    if isinstance(simulation, SteppedModel):
        limit["step_limited_by"] = simulation.limiting_cell()[1]
    return {
        "format_version": FORMAT_VERSION,
        "steps": simulation.steps,
        "time": simulation.time,
        **limit,
        "cells": simulation.share.total,
        "precision": "single" if simulation.real == "float32" else "double",
        "checksum": simulation.checksum(),
        **simulation.summary(),
        **machine,
        "fingerprint": inputs,
        "case": recording.case,
    }
