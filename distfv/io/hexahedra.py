"""Meshes of hexahedra, read through meshio."""

import io
from collections import defaultdict
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from distfv.elements.topology import Cells
from distfv.errors import InputError

#: The first rank holds the whole mesh while it deals out the parts.
MAX_BYTES = 1 << 30
_KINDS = ("hexahedron", "hexahedron27")


def read_hexahedra(path: Path) -> Cells:
    """Faces in Gmsh's physical groups take the groups' names and numbers. Lines are ignored."""
    import meshio

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than a mesh may be, {MAX_BYTES >> 20} MB")
    said = io.StringIO()
    try:
        with redirect_stdout(said), redirect_stderr(said):
            mesh = meshio.gmsh.read(path) if path.suffix.lower() == ".msh" else meshio.read(path)
    except (Exception, SystemExit) as error:  # its parsers raise whatever they run into
        reason = " ".join(f"{said.getvalue()} {error}".split()) or "it is not in that format"
        hint = "It may have been cut short or edited: save it again"
        if "gmsh:physical" in reason:
            hint = "Only some cells are in physical groups: save it with `Mesh.SaveAll = 0;`"
        raise InputError(f"{path} cannot be read as a mesh ({reason:.200}). {hint}") from error

    counts: defaultdict[str, int] = defaultdict(int)
    for block in mesh.cells:
        if block.dim == max(one.dim for one in mesh.cells):
            counts[block.type] += len(block)
    if len(counts) != 1 or (kind := next(iter(counts))) not in _KINDS:
        held = " and ".join(f"{count:,} of type {name}" for name, count in counts.items()) or "none"
        hint = "mesh in 3-D, and if there are physical groups, put the volumes in one"
        if any(block.dim == 3 for block in mesh.cells):
            hint = "set `Mesh.SubdivisionAlgorithm = 2;`, with an order of 1 or a complete one of 2"
        raise InputError(
            f"{path}: its cells must be hexahedra, all of 8 nodes or all of 27, but it has {held}. "
            f"In Gmsh, {hint}"
        )
    cells = np.concatenate([block.data for block in mesh.cells if block.type == kind])
    # Version 2.2 lists an element again for each physical group that it is in.
    cells = cells[np.sort(np.unique(cells, axis=0, return_index=True)[1])]
    return Cells(mesh.points, cells, _groups(mesh))


def _groups(mesh: Any) -> dict[str, Any]:
    tags, found = mesh.cell_data.get("gmsh:physical"), defaultdict(list)
    names = {x[0]: name for name, x in mesh.field_data.items() if len(x) == 2 and x[1] == 2}
    for k, block in enumerate(mesh.cells):
        if block.type.startswith("quad"):
            quads = block.data[:, :4]
            for tag in np.unique(tags[k]) if tags else ():
                for name in {str(tag), names.get(tag, str(tag))} - {"0"}:
                    found[name].append(quads[tags[k] == tag])
            # In version 4, meshio tags a face with its first group alone, but lists named ones.
            for name, members in mesh.cell_sets.items():
                if not name.startswith("gmsh:") and members[k] is not None:
                    for alias in [name, *(str(tag) for tag, x in names.items() if x == name)]:
                        found[alias].append(quads[members[k]])
    return {name: np.concatenate(parts) for name, parts in sorted(found.items())}
