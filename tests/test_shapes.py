"""The shapes of bodies."""

import numpy as np
import pytest
import trimesh

from distfv import Grid, InputError
from distfv.case.schema.bodies import Shape
from distfv.case.shapes import build_shape

GRID = Grid([(-2, 2)] * 3, 64)


def distances(folder=None, grid=GRID, **keys):
    return build_shape("body", Shape.model_validate(keys), grid, folder)(grid.box)


def volume(**keys):
    """With a ramp across each cell, which is right for a true distance."""
    return np.clip(0.5 - distances(**keys) / GRID.spacing[0], 0, 1).sum() * GRID.cell_size


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"sphere": 1}, 4 / 3 * np.pi),
        ({"box": [1, 2, 1.5]}, 3),
        ({"cylinder": {"radius": 0.7, "length": 2}}, 0.98 * np.pi),
        ({"torus": {"radius": 1, "tube": 0.5}}, np.pi**2 / 2),
        ({"distance": {"expr": "hypot(x, y, z) - 2"}, "scale": 0.5}, 4 / 3 * np.pi),
        ({"box": [2, 2, 1], "subtract": {"cylinder": 0.5}}, 4 - np.pi / 4),
        ({"join": [{"box": [1, 1, 1]}, {"box": [1, 1, 1], "at": [0.5, 0, 0]}]}, 1.5),
        ({"cylinder": 1, "intersect": {"cylinder": 1, "rotate": [90, 0, 0]}}, 16 / 3),
    ],
)
def test_volumes_wherever_a_shape_is_put(keys, expected):
    assert volume(**keys, at=[0.2, -0.1, 0.1], rotate=[20, 35, 50]) == pytest.approx(
        expected, rel=0.005
    )


def test_turns_are_anticlockwise_and_come_before_the_move():
    part = {"sphere": 0.5, "at": [1, 0, 0]}
    moved = distances(join=part, rotate=[0, 90, 0], at=[0, 1, 0])
    assert moved == pytest.approx(distances(sphere=0.5, at=[0, 1, -1]))
    flat = {"grid": Grid([(-2, 2)] * 2, 20)}
    assert distances(**flat, join=part, rotate=90) == pytest.approx(
        distances(**flat, cylinder=0.5, at=[0, 1])
    )


def test_smoothing_fills_a_crease_and_nothing_else():
    pair = [{"sphere": 0.6, "at": [x, 0, 0]} for x in (-0.5, 0.5)]
    sharp, smooth = distances(join=pair), distances(join=pair, smooth=0.3)
    assert (sharp - smooth).max() == pytest.approx(0.3 / 4, rel=0.3)
    assert np.array_equal(sharp[..., :8] <= 0, smooth[..., :8] <= 0)
    assert (smooth <= sharp).all()


@pytest.mark.parametrize("form", ["binary", "text", "inside out", "mixed"])
def test_an_stl_file_as_programs_write_it(tmp_path, form):
    mesh = trimesh.creation.box([1000, 2000, 1500])
    flipped = {"inside out": slice(None), "mixed": slice(0, 5)}.get(form, slice(0))
    faces = np.array(mesh.faces)
    faces[flipped] = faces[flipped, ::-1]
    trimesh.Trimesh(mesh.vertices, faces).export(
        tmp_path / "part.STL", "stl_ascii" if form == "text" else "stl"
    )
    found, exact = (
        distances(tmp_path, stl="part.STL", scale=0.001, rotate=30),
        distances(box=[1, 2, 1.5], rotate=30),
    )
    assert found == pytest.approx(exact, abs=1e-6)


def test_bad_shapes_are_named(tmp_path):
    box = trimesh.creation.box()
    trimesh.Trimesh(box.vertices, box.faces[1:]).export(tmp_path / "open.stl")
    (tmp_path / "short.stl").write_bytes(box.export(file_type="stl")[:-20])
    (tmp_path / "text.stl").write_text("solid part\nfacet normal 0 0\nvertex 1 2\nendsolid")
    (tmp_path / "empty.stl").touch()
    for name in ("open", "short", "text", "empty", "absent"):
        with pytest.raises(InputError, match=rf"body\.stl: .*{name}\.stl"):
            distances(tmp_path, stl=f"{name}.stl")
    with pytest.raises(InputError, match=r"body\.join\[0\]\.at: needs 3"):
        distances(join={"sphere": 1, "at": [0, 0]})
    with pytest.raises(InputError, match="only a formula"):
        distances(distance=1.0, at=[0, 0, 0])
