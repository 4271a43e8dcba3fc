"""One step of the shallow-water equations, in one or two dimensions.

    h_t + div(h u) = sources
    (h u)_t + div(h u u) + g h grad(h + z) = -g n^2 |u| u / h^(1/3)

The state is depth h and velocity u over a bed z. The scheme is MUSCL-Hancock (van Leer 1984) with
HLL fluxes, upwinded tangential momentum, and the face bed of Chen and Noelle (2017).

    slopes -> half step -> face fluxes -> velocity, and the share of its outflow a cell can give
           -> depth, friction, maxima

Kept exactly: volume, still water over any bed, and h >= 0. Only differences of z appear, so thin
films survive at altitude. No depth is clipped and no speed is capped.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce

from distfv.kernels.clock import Clock
from distfv.kernels.friction import manning_factor
from distfv.kernels.limiters import generalised_minmod
from distfv.kernels.ops import (
    Memory,
    Value,
    epsilon,
    keep,
    maximum,
    minimum,
    reduce_max,
    shift,
    sqrt,
    store,
    total,
    where,
)

#: The depth of water, in metres, that clings to the bed.
FILM = 1e-6
#: Water no deeper than this is at rest.
DRY = 2 * FILM
#: Slower water is at rest too: the far tail of a wave would decay into slow, subnormal numbers.
CREEP = 1e-18
#: The limiter's steepness in water deeper than the steps of its bed. At 4, lakes are unstable.
STEEPNESS = 3.0


class Kind(IntEnum):
    """What a cell is. Water that enters a cell of either of the last two kinds has left."""

    INNER = 0
    EDGE = 1  # an inner cell through which water can enter or leave the domain
    BEYOND = 2  # a ghost cell behind a side that is no wall
    NODATA = 3


class Peak(IntEnum):
    """The rows of the field of maxima."""

    DEPTH = 0
    SPEED_SQUARED = 1
    ARRIVAL = 2


@dataclass(frozen=True)
class Terrain:
    """The bed, None if it is flat; and the no-data cells, if any, which are walls or outflows."""

    bed: Value | None
    nodata: Value | None
    walled: bool

    def blank(self, axis: int, side: int, there: Value, elsewhere: Value) -> Value:
        """`there` if the cell at `side` has no data, and otherwise `elsewhere`."""
        if self.nodata is None:
            return elsewhere
        return where(shift(self.nodata, axis, side), there, elsewhere)


@dataclass(frozen=True)
class Slopes:
    """Four times the change from a cell's centre to its upper face along one axis."""

    depth: Value
    level: Value
    velocity: Sequence[Value]


@dataclass(frozen=True)
class Flux:
    """What crosses a cell's upper face along one axis.

    The flux of normal momentum includes the bed's push, so it differs for the cells `below` and
    `above`. Each leaves out the pressure that its cell would feel at rest, so both vanish there.
    """

    mass: Value
    below: Sequence[Value]
    above: Sequence[Value]


def differences(x: Value, axis: int) -> tuple[Value, Value]:
    return x - shift(x, axis, -1), shift(x, axis, 1) - x


def slopes(h: Value, velocity: Sequence[Value], terrain: Terrain, axis: int) -> Slopes:
    def beside_walls(x: Value, mirrored: bool) -> tuple[Value, Value]:
        behind, ahead = differences(x, axis)
        if not terrain.walled:
            return behind, ahead
        gap = x + x if mirrored else 0
        return terrain.blank(axis, -1, gap, behind), terrain.blank(axis, 1, -gap, ahead)

    dh = beside_walls(h, False)
    if terrain.bed is None:
        steepness: Value = STEEPNESS
        depth = level = generalised_minmod(*dh, steepness)
    else:
        behind, ahead = differences(terrain.bed, axis)
        behind, ahead = terrain.blank(axis, -1, 0, behind), terrain.blank(axis, 1, 0, ahead)
        # In water shallower than the bed's steps, any limiter steeper than minmod can raise the bed
        # at a face into a dam.
        steepness = where(h > maximum(abs(behind), abs(ahead)), STEEPNESS, 2)
        depth = generalised_minmod(*dh, steepness)
        level = generalised_minmod(dh[0] + behind, dh[1] + ahead, steepness)
        # The velocity of much shallower water, or of dry ground, says nothing about this cell's.
        steepness = where(h > 3 * minimum(h - dh[0], h + dh[1]), 0, steepness)
    du = [
        generalised_minmod(*beside_walls(u, a == axis), steepness) for a, u in enumerate(velocity)
    ]
    return Slopes(depth, level, du)


def half_step(
    h: Value, velocity: Sequence[Value], along: Sequence[Slopes], k: Sequence[Value], g: Value
) -> tuple[Value, list[Value]]:
    """Advance the primitive equations by dt / 2, where `k` is dt / dx along each axis."""
    h_half, u_half = h, list(velocity)
    for axis, slope in enumerate(along):
        factor = 0.25 * k[axis]
        travel = factor * velocity[axis]
        h_half = h_half - travel * slope.depth - (factor * h) * slope.velocity[axis]
        u_half = [u - travel * du for u, du in zip(u_half, slope.velocity, strict=True)]
        u_half[axis] = u_half[axis] - (factor * g) * slope.level
    return h_half, u_half


def face_flux(
    h: Value,
    velocity: Sequence[Value],
    slope: Slopes,
    terrain: Terrain,
    axis: int,
    k: Value,
    g: Value,
) -> Flux:
    def on_both_sides(x: Value, dx: Value) -> tuple[Value, Value]:
        return keep(x) + 0.25 * keep(dx), shift(x, axis, 1) - 0.25 * shift(dx, axis, 1)

    hl, hr = on_both_sides(h, slope.depth)
    sides = [on_both_sides(u, du) for u, du in zip(velocity, slope.velocity, strict=True)]
    ul, ur = sides[axis]
    if terrain.bed is None:
        a, b = maximum(hl, 0), maximum(hr, 0)
    else:
        tilts = [shift(slope.level, axis, n) - shift(slope.depth, axis, n) for n in (0, 1)]
        rise = differences(terrain.bed, axis)[1] - 0.25 * total(tilts)
        rise = terrain.blank(axis, 0, 0, terrain.blank(axis, 1, 0, rise))
        # Each side's level above the other's bed, then the depths that stand above both beds.
        over_right, over_left = hl - rise, hr + rise
        a, b = maximum(minimum(hl, over_right), 0), maximum(minimum(hr, over_left), 0)

    c = sqrt(g * maximum(a, b))
    slowest, fastest = minimum(minimum(ul, ur) - c, 0), maximum(maximum(ul, ur) + c, 0)
    spread = 1 / maximum(fastest - slowest, CREEP)
    wl, wr = fastest * spread, slowest * spread
    from_left, from_right = (wl * a) * (ul - slowest), (wr * b) * (fastest - ur)
    mass = from_left + from_right
    carried = from_left * ul + from_right * ur
    pressure = (0.5 * g) * ((b - a) * (b + a))
    below, above = carried - wr * pressure, carried - wl * pressure
    pushed_left, pushed_right = a, b
    if terrain.bed is not None:
        # The surface's slope does not push water that a step holds back. If it did, the water
        # would gain energy without falling: rough lakes would stir, and trapped films would race.
        pushed_left, pushed_right = minimum(hl, a + a), minimum(hr, b + b)
        # Water falls over a step on one side, and piles up against it for half a step on the other.
        piled_left, piled_right = (hl - pushed_left) * ul, (hr - pushed_right) * ur
        below = below + (g * hl) * (minimum(over_left, 0) + (0.5 * k) * piled_left)
        above = above + (g * hr) * (minimum(over_right, 0) - (0.5 * k) * piled_right)
    if terrain.walled:
        mass = terrain.blank(axis, 0, 0, terrain.blank(axis, 1, 0, mass))
        below = terrain.blank(axis, 1, (a * ul) * (ul + abs(ul) + c), below)
        above = terrain.blank(axis, 0, (b * ur) * (ur - abs(ur) - c), above)
    below = below + (0.25 * g) * pushed_left * keep(slope.level)
    above = above - (0.25 * g) * pushed_right * shift(slope.level, axis, 1)

    across = [mass * where(mass > 0, left, right) for left, right in sides]
    return Flux(mass, *([*across[:axis], x, *across[axis + 1 :]] for x in (below, above)))


def velocity_after(
    h: Value,
    velocity: Sequence[Value],
    added: Value,
    fluxes: Sequence[Flux],
    k: Sequence[Value],
) -> list[Value]:
    """The velocity before friction, from the balance of momentum.

    A cell that loses nearly all its water would divide a leftover of momentum by a leftover of
    depth. It counts as keeping a quarter, which the flow never undercuts away from drying fronts.
    """
    gain = added
    momentum: list[Value] = [0] * len(velocity)
    for axis, flux in enumerate(fluxes):
        gain = gain + k[axis] * (shift(flux.mass, axis, -1) - keep(flux.mass))
        for a in range(len(velocity)):
            net = shift(flux.above[a], axis, -1) - keep(flux.below[a])
            momentum[a] = momentum[a] + k[axis] * net
    per_depth = 1 / maximum(h + gain, FILM + 0.25 * h)
    return [
        u + (change - u * gain) * per_depth for u, change in zip(velocity, momentum, strict=True)
    ]


def limited_mass_fluxes(
    h: Value, masses: Sequence[Value], k: Sequence[Value]
) -> list[tuple[Value, Value]]:
    """The mass flux at each axis's lower and upper face, scaled so that no cell overdraws."""
    demand = total(
        k[axis] * (maximum(keep(m), 0) - minimum(shift(m, axis, -1), 0))
        for axis, m in enumerate(masses)
    )
    spare = maximum(h * (1 - 16 * epsilon(h)) - FILM, 0)  # the margin covers the update's rounding
    share = spare / maximum(maximum(demand, spare), FILM * FILM)

    def limited(m: Value, axis: int, side: int) -> Value:
        m = shift(m, axis, side)
        return m * where(m > 0, shift(share, axis, side), shift(share, axis, side + 1))

    return [(limited(m, axis, -1), limited(m, axis, 0)) for axis, m in enumerate(masses)]


def rate_per_speed(spacing: Sequence[Value]) -> Value:
    """How many cells a wave of 1 m/s crosses in a second, summed over the axes.

    On a rough bed the half step is too crude to let a wave cross more than half a cell along one
    axis, so the finest axis counts as two. That is the plain sum for square cells.
    """
    return 2 / reduce(minimum, spacing)


def signal_rate(h: Value, velocity: Sequence[Value], spacing: Sequence[Value], g: Value) -> Value:
    """How many cells the fastest signals cross in a second, summed over the axes."""
    rate = sqrt(g * h) * rate_per_speed(spacing)
    for u, dx in zip(velocity, spacing, strict=True):
        rate = rate + abs(u) * (1 / dx)
    return rate


def observe(
    state: Sequence[Value],
    peaks: Memory,
    clock: Memory,
    spacing: Sequence[Value],
    gravity: Value,
    wet_depth: Value,
) -> None:
    """Update the maxima and the rate that limits the next step."""
    h, *velocity = state
    speed_squared = total(u * u for u in velocity)
    deepest = peaks[Peak.DEPTH]
    store(peaks, Peak.ARRIVAL, clock[Clock.TIME], when=(h > wet_depth) & (deepest <= wet_depth))
    store(peaks, Peak.DEPTH, h, when=h > deepest)
    store(peaks, Peak.SPEED_SQUARED, speed_squared, when=speed_squared > peaks[Peak.SPEED_SQUARED])
    reduce_max(clock, Clock.RATE, signal_rate(h, velocity, spacing, gravity))


def flood_step(
    state: Memory,
    next_state: Memory,
    peaks: Memory,
    clock: Memory,
    spacing: Sequence[Value],
    gravity: Value,
    wet_depth: Value,
    bed: Value | None = None,
    manning: Value | None = None,
    kind: Value | None = None,
    nodata: str | None = None,
    rain: Memory | None = None,
    inflow: Value | None = None,
    remainder: Memory | None = None,
    crossed: Memory | None = None,
) -> None:
    """Advance `state` by the clock's step. Whatever is None is absent from the kernel.

    `rain[0]` and `inflow` are the depths that this step adds. `remainder` carries what rounding
    has kept out of the depth so far. `crossed` receives the depth that each edge cell lost to the
    outside. `nodata` is "wall" or "outflow" if `kind` has such cells.
    """
    h, *velocity = state
    g, dt, axes = gravity, clock[Clock.STEP], range(len(velocity))
    k = [dt / dx for dx in spacing]
    terrain = Terrain(bed, kind == Kind.NODATA if nodata else None, nodata == "wall")
    rained = 0 if rain is None else rain[0]
    added = rained if inflow is None else rained + inflow

    def slowed(depth: Value, velocity: Sequence[Value], dt: Value) -> list[Value]:
        speed_squared = total(u * u for u in velocity)
        resting = (depth <= DRY) | (speed_squared < CREEP * CREEP)
        if manning is not None:
            strength = (g * dt) * manning * manning
            factor = manning_factor(maximum(depth, DRY), speed_squared, strength)
            velocity = [factor * u for u in velocity]
        return [where(resting, 0, u) for u in velocity]

    along = [slopes(h, velocity, terrain, axis) for axis in axes]
    h_half, u_half = half_step(h, velocity, along, k, g)
    h_half = terrain.blank(0, 0, 0, maximum(h_half + 0.5 * rained, 0))
    if manning is not None:
        # Friction is one long chain of operations. In a short loop of its own, several cells'
        # chains overlap.
        u_half = slowed(keep(h_half), [keep(u) for u in u_half], 0.5 * dt)

    fluxes = [face_flux(h_half, u_half, along[axis], terrain, axis, k[axis], g) for axis in axes]
    u_next = [keep(u) for u in velocity_after(h, velocity, added, fluxes, k)]
    masses = limited_mass_fluxes(h, [flux.mass for flux in fluxes], k)

    gain = added if remainder is None else added + remainder[0]
    for axis, (lower, upper) in enumerate(masses):
        gain = gain + k[axis] * (lower - upper)
    gain = terrain.blank(0, 0, 0, gain)
    h_next = h + gain
    if remainder is not None:
        remainder[0] = gain - (h_next - h)
    if manning is not None:
        h_next = keep(h_next)
    u_next = slowed(h_next, u_next, dt)

    for row, value in enumerate([h_next, *u_next]):
        next_state[row] = value
    observe([h_next, *u_next], peaks, clock, spacing, gravity, wet_depth)
    if crossed is not None:
        lost = total(
            k[axis] * where(shift(kind, axis, side) >= Kind.BEYOND, side * mass, 0)
            for axis in axes
            for side, mass in zip((-1, 1), masses[axis], strict=True)
        )
        store(crossed, 0, lost, when=kind == Kind.EDGE)
