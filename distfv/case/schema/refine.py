"""The keys that refine a flood's grid."""

from typing import Self

from pydantic import model_validator

from distfv.case.schema.values import Bounds, Map, Number, Table


class Refine(Table):
    """Blocks that meet all the conditions given, or else every block, are refined to `level`."""

    level: Map
    """Cells become 2**level times finer than `[grid]`, up to level 12. A map's gaps count as 0."""
    box: Bounds | None = None
    """The ranges of x and y that a block must overlap."""
    polygons: str | None = None
    """Polygons that it must touch."""
    above: Number | None = None
    """Somewhere in it, `map` must be above this."""
    below: Number | None = None
    """And below this."""
    map: Map | None = None
    """By default the terrain's elevation."""
    flooded: str | None = None
    """The folder or the maxima of an earlier run, in which its dry ground must have got wet."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.only_with(("map",), "above", "below")
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError("above must be less than below")
        if (level := self.level[-1].value) is not None and (level < 0 or level % 1):
            raise ValueError("level must be a whole number, 0 or more")
        return self
