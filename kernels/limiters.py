"""Slope limiters."""

from distfv.kernels.ops import Value, flip_sign, maximum, minimum


def generalised_minmod(behind: Value, ahead: Value, steepness: Value) -> Value:
    """Twice the limited change across a cell, from the differences to its two neighbours.

    It is the central difference, but at most `steepness` times either one-sided difference, and
    zero at an extremum. Steepness 1 is minmod and 2 is monotonised central (van Leer 1979).
    """
    central = behind + ahead
    gentler = minimum(flip_sign(behind, central), flip_sign(ahead, central))
    return flip_sign(maximum(minimum((2 * steepness) * gentler, abs(central)), 0), central)
