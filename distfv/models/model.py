"""What results ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.grid import Box
from distfv.models.quantities import Quantity
from distfv.models.views import View
from distfv.parallel.share import Share
from distfv.parallel.subdomain import Subdomain
from distfv.parallel.transports import Transport


class Readings(ABC):
    """What is read at times within the latest batch of steps. Its methods are collective."""

    gauge_names: Sequence[str] = ()
    gauge_fields: Sequence[str] = ()
    #: Other things that are read, such as sections or bodies; their columns; and their file's stem.
    flow_names: Sequence[str] = ()
    flow_fields: Sequence[str] = ("discharge", "volume")
    flow_table = "flows"
    #: The number of cells and faces that are read.
    places = 0
    #: Whether only the present can be read, so that a batch must end at each time.
    is_momentary = False

    @abstractmethod
    def gauges(self, times: Sequence[float]) -> NDArray[np.float64]:
        """By (time, gauge, field)."""

    def flows(self, times: Sequence[float]) -> NDArray[np.float64]:
        """By (time, name, field)."""
        return np.zeros((len(times), 0, len(self.flow_fields)))


class Model(ABC):
    """Every method but `read` is collective."""

    readings: Readings
    #: The maps of the whole run, and what their file says of them.
    maps: Sequence[Quantity] = ()
    map_attributes: Mapping[str, float] = {}
    #: Whether the interior is computed while halos travel.
    overlap = False
    #: The blocks of a refined grid as they are, and what each of its levels holds.
    native: View | None = None
    census: Sequence[Mapping[str, Any]] = ()

    def __init__(self, subdomain: Subdomain, real: str, transport: Transport) -> None:
        self.subdomain, self.grid, self.real = subdomain, subdomain.grid, real
        #: How its cells are stored. On a refined grid, `subdomain` is only the sheet of this.
        self.share: Share = subdomain
        self.transport, self.backend = transport, transport.backend
        #: The number of cells in the domain.
        self.cells = self.grid.box.size

    @property
    def time(self) -> float:
        return 0.0

    @property
    def steps(self) -> int:
        return 0

    @property
    def title(self) -> str:
        """A few words on its cells."""
        outside = self.share.total - self.cells
        return f"{self.grid}" + f" ({outside:,} outside the domain)" * bool(outside)

    def description(self) -> str:
        """A line on what it has chosen for itself, if anything."""
        return ""

    def view(self, box: Box, level: int | None = None) -> View:
        """A box of the grid; of a refined one, on a level that is given or else suits."""
        return View(self.subdomain, box, lambda name: partial(self.read, name))

    @abstractmethod
    def read(self, name: str, box: Box) -> NDArray[Any]:
        """One of its quantities in a box of this rank's cells, NaN where it has no value."""

    @abstractmethod
    def checksum(self) -> str:
        """Of its state."""

    @abstractmethod
    def accounts(self) -> dict[str, float]:
        """A row of its ledger."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """What it adds to the summary of a run."""
