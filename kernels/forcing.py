"""What the series of a run supply during one step."""

from distfv.kernels.clock import Clock
from distfv.kernels.ops import Memory, Value, maximum, total
from distfv.kernels.series import find_interval, integral_to, value_at


def evaluate_series(
    i: Value,
    knots: Memory,
    starts: Memory,
    search_depth: int,
    clock: Memory,
    midpoints: Memory,
    amounts: Memory,
) -> None:
    """A series' value in the middle of the step and, if it is a rate, its integral over it.

    The integrals are differences of one running total, so they add up exactly over a run.
    """

    def interval(time: Value) -> Value:
        return find_interval(knots, starts[i], starts[i + 1], time, search_depth)

    start, end = clock[Clock.START], clock[Clock.TIME]
    middle = 0.5 * (start + end)
    midpoints[i] = value_at(knots, interval(middle), middle)
    amount = integral_to(knots, interval(end), end) - integral_to(knots, interval(start), start)
    amounts[i] = maximum(amount, 0)


def spread_inflows(
    i: Value, inflow: Memory, cells: Memory, series: Memory, weights: Memory, amounts: Memory
) -> None:
    """The depth that a cell gets in this step. Overlapping inflows take a table row each."""
    inflow[cells[i]] = total(weights[k, i] * amounts[series[k, i]] for k in range(len(series)))
