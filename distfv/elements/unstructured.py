"""A mesh of hexahedra in any arrangement. The first rank reads it, and deals each rank its part."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.elements.mesh import Mesh
from distfv.elements.topology import EDGE_CORNERS, FACE_CORNERS, Cells, Topology
from distfv.errors import InputError
from distfv.kernels.elements.basis import lobatto
from distfv.linalg.nodes import Integers
from distfv.parallel.world import World


class UnstructuredMesh(Mesh):
    """Only the first rank calls `read`. The `title` opens messages."""

    _shapes: NDArray[np.float64]
    _corners: Integers
    _edges: Integers
    _faces: Integers
    _counts: tuple[int, int, int]

    def __init__(self, world: World, read: Callable[[], Cells], title: str = "") -> None:
        self.world, self._title = world, title and f"{title}: "
        with world.together():
            if world.is_root:
                cells = read()
                try:
                    whole = Topology(cells)
                except InputError as error:
                    raise InputError(f"{self._title}{error}") from error
                regions, parts = whole.regions(), np.array_split(whole.curve(), world.size)
        if world.is_root:
            for rank in range(1, world.size):
                world.comm.send(_part(whole, regions, parts[rank]), rank)
        vars(self).update(
            _part(whole, regions, parts[0]) if world.is_root else world.comm.recv(source=0)
        )
        self.order = self._shapes.shape[-1] - 1
        self.is_affine = not world.anyone(not self._is_affine())[0]
        self.check()
        with world.together():  # after that, as a tangled element has such faces too
            if world.is_root:
                whole.refuse_hanging(self._title)

    def shapes(self, cells: Any) -> NDArray[np.float64]:
        return self._shapes[cells]

    def name(self, cell: int) -> str:
        return self._title + super().name(cell)

    def labels(self, degree: int, wraps: bool = True) -> tuple[Integers, int]:
        """Corners come first, in the order of the points; then edges, faces and interiors."""
        inner, corners = degree - 1, self._corners
        starts = np.cumsum([0, *np.multiply((*self._counts, self.total), inner ** np.arange(4))])
        labels = np.empty((self.count, (degree + 1) ** 3), np.int64)
        places = np.arange(labels.shape[1]).reshape([degree + 1] * 3)
        ends, steps = places[::degree, ::degree, ::degree].ravel(), np.arange(1, degree)
        labels[:, ends] = corners

        for edge, (a, b) in enumerate(EDGE_CORNERS):
            along = np.where(corners[:, [a]] < corners[:, [b]], steps, steps[::-1]) - 1
            nodes = ends[a] + steps * ((ends[b] - ends[a]) // degree)
            labels[:, nodes] = starts[1] + inner * self._edges[:, [edge]] + along

        # The eight ways in which a face can lie, by its lowest corner and by which way is first.
        square = np.arange(inner**2).reshape(inner, inner)
        ways = np.array(
            [[x[::v, ::u].ravel() for x in (square, square.T)] for v in (1, -1) for u in (1, -1)]
        )
        for side, four in enumerate(FACE_CORNERS):
            around, cells = corners[:, four], np.arange(self.count)
            lowest = around.argmin(axis=1)
            is_turned = around[cells, lowest ^ 2] < around[cells, lowest ^ 1]
            nodes = np.moveaxis(places, 2 - side // 2, 0)[side % 2 * degree, 1:-1, 1:-1].ravel()
            first = starts[2] + inner**2 * self._faces[:, [side]]
            labels[:, nodes] = first + ways[lowest, is_turned.astype(int)]

        first = starts[3] + inner**3 * self.numbers[:, None]
        labels[:, places[1:-1, 1:-1, 1:-1].ravel()] = first + np.arange(inner**3)
        return labels.reshape(-1, *places.shape), int(starts[4])

    def _is_affine(self) -> bool:
        """To within the rounding of the points."""
        shapes, step = self._shapes, self.order
        corner, places = shapes[..., :1, :1, :1], lobatto(step + 1)[0]
        x, y, z = (
            (shapes[..., k : k + 1, j : j + 1, i : i + 1] - corner)
            for i, j, k in step * np.eye(3, dtype=int)
        )
        flat = corner + x * places + y * places[:, None] + z * places[:, None, None]
        return bool(abs(shapes - flat).max(initial=0) <= 1e-15 * np.abs(self.bounds).max())


def _part(whole: Topology, regions: tuple[int, Integers], cells: Integers) -> dict[str, Any]:
    """The attributes of the mesh that has some of the cells."""
    is_outer = whole.is_outer[cells]
    outer = (np.cumsum(whole.is_outer).reshape(-1, 6) - 1)[cells][is_outer]
    boundary = np.flatnonzero(is_outer)
    return {
        "total": len(whole.cells),
        "numbers": cells,
        "bounds": whole.bounds,
        "boundary": boundary,
        "groups": {name: boundary[is_named[outer]] for name, is_named in whole.groups.items()},
        "region_count": regions[0],
        "regions": regions[1][cells],
        "_shapes": np.moveaxis(whole.points[whole.cells[cells]], -1, 1).copy(),
        "_corners": whole.corners[cells],
        "_edges": whole.edges[cells],
        "_faces": whole.faces[cells],
        "_counts": whole.counts,
    }
