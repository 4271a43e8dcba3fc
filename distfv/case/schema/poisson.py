"""The keys for Poisson's equation, -div(diffusivity grad p) + absorption p = source."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from distfv.case.schema.values import AnyCase, Layer, Listed, Map, Name, Positive, Sides, Table


class Equation(Table):
    """-div(diffusivity grad p) + absorption p = source."""

    source: Map = [Layer(value=0.0)]
    """The right-hand side."""
    diffusivity: Map = [Layer(value=1.0)]
    """Where it is zero there is no solution, and there must be no source."""
    absorption: Map = [Layer(value=0.0)]
    """It must not be negative."""


class PoissonSide(Table):
    """Text is short for `type`."""

    type: Annotated[Literal["dirichlet", "neumann", "wall", "periodic"], AnyCase]
    """Nothing crosses a `wall`."""
    value: Map = [Layer(value=0.0)]
    """The solution, or its outward derivative. Formulas are read on the side."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.given("value") and self.type in ("wall", "periodic"):
            raise ValueError("value goes only with dirichlet or neumann")
        return self


class PoissonBoundary(Sides[PoissonSide]):
    default: PoissonSide = PoissonSide(type="dirichlet")
    """The sides that are not named."""
    group: dict[Name, PoissonSide] = {}
    """With a mesh file: a side for each physical group of faces, by its name or number."""


class PoissonScheme(Table):
    method: Annotated[Literal["finite-volume", "spectral-element"], AnyCase] = "finite-volume"
    """With [elements](elements.md), those are the grid's cells, or the cells of a mesh."""
    degree: Annotated[int, Field(ge=1, le=8, strict=True)] = 4
    """Of the polynomials in an element, from 1 to 8."""
    quadrature: Annotated[Literal["gauss", "lobatto"], AnyCase] = "gauss"
    """`"lobatto"` integrates at the nodes, which is faster and less exact."""

    @property
    def has_elements(self) -> bool:
        return self.method == "spectral-element"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.has_elements and (given := self.given("degree", "quadrature")):
            raise ValueError(f'{given[0]} goes only with method = "spectral-element"')
        return self


class Mesh(Table):
    """Elements other than the grid's cells, at whose centres `fields.nc` samples the solution."""

    rivals = ("file", "deform")
    needs_rival = True

    file: str | None = None
    """Hexahedra of 8 or 27 nodes from Gmsh, or in another format that meshio reads."""
    deform: Annotated[list[str], Listed] | None = None
    """For each axis, a formula for where the grid's points go."""


class Solver(Table):
    method: Annotated[Literal["cg", "pipelined-cg", "bicgstab", "gmres"], AnyCase] = "cg"
    """See [linear solvers](linalg.md#methods)."""
    preconditioner: Annotated[Literal["multigrid", "chebyshev", "jacobi", "none"], AnyCase] = (
        "multigrid"
    )
    """Likewise."""
    tolerance: Annotated[Positive, Field(lt=1)] | None = None
    """The relative residual. By default 1e-8, or as near to that as rounding allows."""
    max_iterations: Annotated[int, Field(gt=0, strict=True)] | None = None
    """By default 1,000; without multigrid, 50 more for each cell along the longest axis."""
