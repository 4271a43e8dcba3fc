"""The failures that users see as a short message and an exit status."""


class DistfvError(Exception):
    """A failure whose message names its cause."""

    status = 1
    #: Whether every rank is raising it. If not, the others must be ended by force.
    is_shared = False


class InputError(DistfvError):
    """Bad input or set-up."""

    status = 2


class SimulationError(DistfvError):
    """The simulation could not go on."""

    status = 3
