"""Slope limiters."""

from distfv.kernels.ops import Value, flip_sign, maximum, minimum


def generalised_minmod(behind: Value, ahead: Value, steepness: Value) -> Value:
    """Twice the limited change across a cell, from the differences to its two neighbours.

    It is their sum, but at most `steepness` times either one, and zero at an extremum. Steepness 2
    is minmod and 4 is monotonised central (van Leer 1979).
    """
    central = behind + ahead
    gentler = minimum(flip_sign(behind, central), flip_sign(ahead, central))
    return flip_sign(maximum(minimum(steepness * gentler, abs(central)), 0), central)
