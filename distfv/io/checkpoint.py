"""Checkpoints: all that a run needs to go on, in the order of the whole grid.

A checkpoint is written under another name and renamed once it is on the disk, so there is always
a whole one. Its `record` holds a checksum of every field, and has a digest of its own.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray

from distfv.errors import InputError
from distfv.io.files import publish, scratch_name
from distfv.io.netcdf import FORMAT_VERSION, create_file
from distfv.io.results import Written
from distfv.io.shared_file import SharedFile
from distfv.models.checksum import checksum
from distfv.models.shallow_water.simulation import Simulation

#: For each edge cell that water has crossed: its number, and the depths that entered and left.
_BOOKS = ("edge_cell", "edge_inflow", "edge_outflow")


def write_checkpoint(
    path: Path, simulation: Simulation, fingerprint: Mapping[str, str], written: Written
) -> None:
    """Collective. A state that is not finite raises, and never replaces a good checkpoint."""
    simulation.check()
    subdomain, stepper, ledger = simulation.subdomain, simulation.stepper, simulation.ledger
    world, fields = subdomain.world, simulation.fields.evolving(simulation.state)
    record = {
        "fingerprint": fingerprint,
        "clock": {"time": stepper.time, "steps": stepper.steps, "step": stepper.step},
        "initial_volume": ledger.initial,
        "written": asdict(written),
        "checksums": [checksum(field, subdomain) for field, _ in fields],
    }
    mine = np.vstack([ledger.edge_numbers, ledger.books.get()])
    parts = world.comm.gather(mine[:, mine[1:].any(axis=0)])
    with world.together():
        if parts:
            books = np.hstack([[[-1], [0], [0]], *parts])  # netCDF has no empty tables
            books, text = books[:, books[0].argsort()], json.dumps(record)
            create_file(
                scratch_name(path),
                subdomain.grid,
                [quantity for _, rows in fields for quantity in rows],
                simulation.flood.real,
                {"record": text, "digest": _digest(text, books)},
                tables=dict(zip(_BOOKS, books, strict=True)),
            )
    file = SharedFile(scratch_name(path), subdomain, simulation.flood.real)
    for field, rows in fields:
        for row, quantity in enumerate(rows):
            file.write(quantity.name, partial(field.cells, row=row))
    file.close()
    with world.together():
        if world.is_root:
            publish(path)


def read_record(path: Path) -> tuple[dict[str, Any], NDArray[np.float64]]:
    """A checkpoint's record and its books, both verified."""
    with _reading(path) as dataset:
        if dataset.format_version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer distfv: {dataset.source}")
        books = np.array([dataset[name][:] for name in _BOOKS])
        if _digest(dataset.record, books) != dataset.digest:
            raise ValueError("its record fails its digest")
        return json.loads(dataset.record), books


def restore(path: Path, simulation: Simulation) -> Written:
    """Collective: put a checkpoint's state in a simulation that has taken no step."""
    subdomain, ledger, world = simulation.subdomain, simulation.ledger, simulation.subdomain.world
    with world.together(), _reading(path) as dataset:
        record, books = read_record(path)
        simulation.stepper.set_clock(**record["clock"])
        fields = simulation.fields.evolving(simulation.state)
        for field, rows in fields:
            for row, quantity in enumerate(rows):
                for slab in subdomain.box.slabs():
                    field.set_cells(
                        slab, row, dataset[quantity.name][slab.within(subdomain.grid.box)]
                    )
        columns = np.searchsorted(books[0], ledger.edge_numbers, "right") - 1
        ledger.books.set(np.where(books[0, columns] == ledger.edge_numbers, books[1:, columns], 0))
        ledger.initial = record["initial_volume"]
    found = [checksum(field, subdomain) for field, _ in fields]
    with world.together():
        if found != record["checksums"]:
            raise _damaged(path, "its fields fail their checksums")
    simulation.take_stock()
    return Written(**record["written"])


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    try:
        with netCDF4.Dataset(path) as dataset:
            dataset.set_auto_mask(False)
            yield dataset
    except (OSError, RuntimeError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise _damaged(path, getattr(error, "strerror", error)) from error


def _damaged(path: Path, reason: object) -> InputError:
    return InputError(
        f"the checkpoint {path} is damaged ({reason}). Restore it, or start again with --overwrite"
    )


def _digest(record: str, books: NDArray[np.float64]) -> str:
    return hashlib.sha256(record.encode() + books.astype("<f8").tobytes()).hexdigest()
