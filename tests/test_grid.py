import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distfv.backends.layout import Layout
from distfv.backends.stencil import rectangles, split
from distfv.grid import Box
from distfv.models.schedules import Every
from distfv.parallel.decomposition import Work, decompose

seeded = settings(derandomize=True, deadline=None, database=None)
boxes = st.lists(st.integers(1, 40), min_size=1, max_size=3).map(
    lambda n: Box((0,) * len(n), tuple(n))
)


def covers_once(box, parts):
    count = np.zeros(box.shape, int)
    for part in parts:
        count[part.within(box)] += 1
    return (count == 1).all()


@seeded
@given(boxes, st.integers(1, 70))
def test_any_rank_count_covers_any_grid_once(box, ranks):
    windows = decompose(box, ranks)
    assert len(windows) == ranks
    assert covers_once(box, windows)


@seeded
@given(st.integers(1, 200))
def test_ranks_get_equal_shares_of_a_large_grid(ranks):
    sizes = [window.size for window in decompose(Box((0, 0), (4001, 2999)), ranks)]
    assert max(sizes) < 1.02 * min(sizes)


@seeded
@given(st.integers(1, 40), st.integers(0, 99))
def test_ranks_get_equal_shares_of_uneven_work(ranks, seed):
    box = Box((0, 0), (6001, 4999))
    work = Work(box, 0.03 + (np.random.default_rng(seed).random((9, 13)) < 0.2))
    shares = [work.within(window).sum() for window in decompose(box, ranks, work)]
    assert sum(shares) == pytest.approx(work.within(box).sum())
    assert max(shares) < 1.03 * min(shares)


@seeded
@given(boxes, st.floats(0, 1), st.integers(1, 20))
def test_rectangles_and_their_pieces_cover_a_mask_once(box, share, limit):
    mask = np.random.default_rng(limit).random(box.shape) < share
    tiles = np.argwhere(mask)[:, ::-1]
    pieces, _ = split(tiles[rectangles(tiles)] + [[0], [1]], (limit,) * mask.ndim)
    count = np.zeros(box.shape, int)
    for lo, hi in pieces.tolist():
        count[Box(lo, hi).within(box)] += 1
    np.testing.assert_array_equal(count, mask)
    assert (np.diff(pieces, axis=1) <= limit).all()


@seeded
@given(boxes, st.integers(5, 3000))
def test_slabs_are_bounded_and_cover_their_box(box, cells):
    slabs = list(box.slabs(cells))
    assert max(slab.size for slab in slabs) <= cells
    assert covers_once(box, slabs)


@seeded
@given(boxes, st.integers(0, 4))
def test_layout_gives_each_cell_its_own_place(box, ghost):
    layout = Layout(box.moved([7] * len(box.lo)), ghost)
    places = layout.indices(layout.padded)
    assert len(set(places)) == layout.padded.size
    np.testing.assert_array_equal(
        layout.view(np.arange(layout.size), layout.padded).ravel(), places
    )


@seeded
@given(st.sampled_from([0.1, 1 / 3, 0.7, 1e-3, 600.0]), st.integers(1, 5000))
def test_output_times_leave_no_sliver(interval, count):
    times = Every(interval, interval * count)
    assert len(times) == count + 1
    assert times[count] - times[count - 1] > 0.999 * interval


def test_start_and_end_are_always_written():
    assert list(Every(0.1, 0.35)) == [0, 0.1, 0.2, 0.3, 0.35]
    assert list(Every(None, 5)) == list(Every(1e20, 5)) == [0, 5]
    assert list(Every(1, 0)) == [0]
