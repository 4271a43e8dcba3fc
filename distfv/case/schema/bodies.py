"""The keys for solid bodies."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from distfv.case.schema.values import Listed, Map, Name, NotNegative, Number, Point, Positive, Table


class Cylinder(Table):
    """Along z. A number is short for `radius`."""

    radius: Positive
    """m."""
    length: Positive | None = None
    """By default it has no ends."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"radius": value}


class Torus(Table):
    """Around z."""

    radius: Positive
    """From its axis to the middle of its tube."""
    tube: Positive
    """The radius of the tube."""


class Shape(Table):
    """A solid about the origin, then its parts, and last its place. A 2-D grid is at z = 0."""

    rivals = ("distance", "sphere", "box", "cylinder", "torus", "stl")

    distance: Map | None = None
    """To its surface, and negative inside (m). Only a formula can be moved or have parts."""
    sphere: Positive | None = None
    """The radius."""
    box: Annotated[list[Positive], Field(min_length=2, max_length=3)] | None = None
    """The lengths of its sides."""
    cylinder: Cylinder | None = None
    """Its radius, and perhaps its length."""
    torus: Torus | None = None
    """Its two radii."""
    stl: str | None = None
    """A file of a closed surface."""
    join: Annotated[list["Shape"], Listed] = []
    """Shapes that are added."""
    intersect: Annotated[list["Shape"], Listed] = []
    """Shapes outside which nothing is then left."""
    subtract: Annotated[list["Shape"], Listed] = []
    """Shapes that are then cut out."""
    smooth: NotNegative = 0.0
    """The width over which those edges are blended."""
    scale: Positive = 1.0
    """Multiplies all its lengths, as 0.001 does for a file in millimetres."""
    rotate: Number | tuple[Number, Number, Number] = 0.0
    """Degrees anticlockwise about z; or about x, then y, then z."""
    at: Point | None = None
    """Where its origin is put."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.given(*self.rivals) and not self.join:
            raise ValueError(f"needs one of {', '.join(self.rivals)}, or shapes to join")
        self.only_with(("smooth",), "join", "intersect", "subtract")
        return self


class Body(Shape):
    """It also has every key of a [shape](#shape)."""

    name: Name | None = None
    """In `forces.csv` and in messages. By default "body 1", and so on."""
