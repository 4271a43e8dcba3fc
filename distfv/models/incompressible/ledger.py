"""The totals of an incompressible flow."""

import math

from distfv.backends.base import Array
from distfv.kernels.incompressible import sum_accounts
from distfv.linalg.space import Space
from distfv.models.incompressible.projection import Projection
from distfv.models.incompressible.start import Start


class Ledger:
    def __init__(
        self, start: Start, space: Space, projection: Projection, u: Array, scalar: Array | None
    ) -> None:
        self._flow, self._cells, self._scalar, self._space = start.flow, start.cells, scalar, space
        self._is_open, self._box = start.pressure.is_open, start.subdomain.box
        sums, named = space.table(3), {"faces": projection.faces, "is_open": projection.is_open}
        self._sums = space.totals(
            [space.stencil(sum_accounts, u=u, scalar=scalar, sums=sums, **named)], sums
        )

    def accounts(self, speed: float) -> dict[str, float]:
        """Collective. The divergence is measured as the solver's tolerance is."""
        flow, grid, (squares, divergence, scalar) = (
            self._flow,
            self._flow.grid,
            self._sums().tolist(),
        )
        found = {
            "energy": flow.density * squares * grid.cell_size / 2,
            "divergence": math.sqrt(divergence / self._cells) * min(grid.spacing) / speed,
        }
        if flow.scalar:
            found["scalar"] = scalar * grid.cell_size
            for name, side in flow.sides.items():
                if side.scalar:
                    found[f"scalar_from_{name}"] = flow.scalar.diffusivity * self._gradient(name)
        return found

    def _gradient(self, side: str) -> float:
        """Of the scalar, outward and summed over a side."""
        assert self._scalar
        grid, mine = self._flow.grid, 0.0
        axis, sign = grid.facing(side)
        if edge := grid.edge(side) & self._box:
            ghosts = edge.shifted(axis, sign)
            steps = self._scalar.cells(ghosts) - self._scalar.cells(edge)
            mine = float(steps.sum(dtype=float, where=self._space.layout.view(self._is_open, edge)))
        return sum(self._space.world.everyones(mine)) * grid.cell_size / grid.spacing[axis] ** 2
