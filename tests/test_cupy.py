"""The CuPy back end on one rank, against a stand-in for CuPy."""

import numpy as np
import pytest

from distfv.backends import open_backend
from distfv.backends.cupy import CupyBackend
from distfv.backends.layout import Layout
from distfv.codegen import gpu as generator
from distfv.errors import InputError
from distfv.grid import Box
from tests.mock_cupy import CompileException, Gpu, RawModule, Stream


@pytest.fixture
def gpu(opencl, monkeypatch):
    return Gpu(opencl).install(monkeypatch)


def test_work_keeps_its_order_while_the_caller_uses_another_stream(gpu):
    backend = CupyBackend("cuda")
    array = backend.array(np.arange(5.0))
    mirror = backend.mirror(array)
    with Stream(gpu):
        backend.put(array, np.array([3, 0]), np.array([7, 8]))
    assert array.get().tolist() == [8, 1, 2, 7, 4]
    mirror.host[:] = 5, 6, 7, 8, 9
    mirror.push()
    with Stream(gpu):
        assert backend.take(array, np.array([[4], [1]])).tolist() == [[9], [6]]


def test_nothing_is_launched_for_no_entries(gpu):
    backend, none = CupyBackend("cuda"), np.zeros(0, np.int64)
    backend.put(array := backend.array(np.ones(3)), none, np.zeros(0))
    assert (backend.take(array, none).shape, gpu.counts["kernels"]) == ((0,), 0)


def test_a_view_is_the_memory_of_its_cells(gpu):
    layout, box = Layout(Box((0, 0), (5, 4)), 2), Box((1, 2), (4, 4))
    field = CupyBackend("cuda").array(layout.zeros("float32", 2), layout)
    field.view(box, 1).set(values := np.arange(1, 7, dtype="float32").reshape(box.shape))
    assert np.array_equal(field.cells(box, 1), values)
    assert field.get().sum() == values.sum()


def test_a_toolkit_that_cannot_compile_is_explained(gpu, monkeypatch):
    def refuse(_):
        raise CompileException("invalid value for --gpu-architecture")

    monkeypatch.setattr(RawModule, "compile", refuse)
    with pytest.raises(InputError, match=r"gpu-architecture.*toolkit"):
        open_backend("cuda", "float64")


def test_fields_too_large_for_short_indices_give_the_known_answer(gpu, monkeypatch):
    monkeypatch.setattr(generator, "_SHORT_INDICES", 1000)
    (text,) = open_backend("cuda", "float64").kernels
    assert "typedef int64 place" in text
