"""The declaration of a result, from which files and pictures take its names and units."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Quantity:
    """A `static` quantity does not change during a run."""

    name: str
    units: str
    description: str
    static: bool = False
