"""Element matrices from Basix, which shares nothing with distfv."""

import basix
import numpy as np
from scipy import sparse

CUBE = basix.CellType.hexahedron


def lagrange(degree):
    return basix.create_element(
        basix.ElementFamily.P, CUBE, degree, basix.LagrangeVariant.gll_warped
    )


def assembled(corners, degree, diffusivity=lambda *_: 1, absorption=lambda *_: 1):
    """The nodes' places, each cell's nodes, the mass and the stiffness. Corners have x first."""
    element, (points, weights) = lagrange(degree), basix.make_quadrature(CUBE, 2 * degree + 3)
    places = lagrange(1).tabulate(0, element.points)[0, ..., 0] @ corners
    _, firsts, dofs = np.unique(
        np.rint(places.reshape(-1, 3) * 1e7 + 0.137), axis=0, return_index=True, return_inverse=True
    )
    dofs = dofs.reshape(len(corners), -1)
    shape, (values, *slopes) = (x.tabulate(1, points)[..., 0] for x in (lagrange(1), element))
    at = np.moveaxis(shape[0] @ corners, -1, 0)
    jacobians = np.einsum("aqk,ekc->eqac", shape[1:], corners)
    volumes = weights * np.linalg.det(jacobians)
    gradients = np.linalg.inv(jacobians) @ np.stack(slopes, axis=1)
    local = (
        np.einsum("eq,qi,qj->eij", volumes * absorption(*at), values, values, optimize=True),
        np.einsum(
            "eq,eqci,eqcj->eij", volumes * diffusivity(*at), gradients, gradients, optimize=True
        ),
    )
    indices = [x.ravel() for x in np.broadcast_arrays(dofs[:, :, None], dofs[:, None])]
    return (
        places.reshape(-1, 3)[firsts],
        dofs,
        *(sparse.csr_array((x.ravel(), indices)) for x in local),
    )
