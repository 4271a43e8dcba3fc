"""The quantities that a flood can write."""

from distfv.models.quantities import Quantity

#: Written at each frame by default, and at gauges.
FIELDS = (
    Quantity("depth", "m", "water depth"),
    Quantity("level", "m", "water level, which is the bed where it is dry"),
    Quantity("u", "m s-1", "depth-averaged velocity along x"),
    Quantity("v", "m s-1", "depth-averaged velocity along y"),
    Quantity("bed", "m", "bed elevation", static=True),
)
MORE_FIELDS = (
    Quantity("speed", "m s-1", "depth-averaged speed"),
    Quantity("infiltration", "m", "depth of water that has soaked into the ground"),
)
#: Maps of the whole run, written by default.
MAXIMA = (
    Quantity("max_depth", "m", "greatest water depth"),
    Quantity("max_level", "m", "highest water level, which is the bed where it stayed dry"),
    Quantity("max_speed", "m s-1", "greatest depth-averaged speed"),
    Quantity("max_depth_speed", "m2 s-1", "greatest depth times speed"),
    Quantity("max_hazard", "1", "greatest hazard rating, depth x (speed + 0.5) + debris factor"),
    Quantity("arrival_time", "s", "time at which the depth first exceeded the wet depth"),
    Quantity("wet_duration", "s", "time for which the depth exceeded the wet depth"),
)
MEANS = (
    Quantity("mean_depth", "m", "time mean of the depth"),
    Quantity("mean_speed", "m s-1", "time mean of the speed"),
    Quantity("mean_u", "m s-1", "time mean of the velocity along x"),
    Quantity("mean_v", "m s-1", "time mean of the velocity along y"),
    Quantity("mean_level", "m", "time mean of the level"),
)
MORE_MAXIMA = (
    Quantity("wave_arrival_time", "s", "time at which the depth first changed by the wet depth"),
    *MEANS,
)
QUANTITIES = {quantity.name: quantity for quantity in FIELDS + MORE_FIELDS + MAXIMA + MORE_MAXIMA}
