"""Halo exchange by a plan that is built once: one pack, one message a peer, one unpack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from distfv.backends.base import Array, Launch
from distfv.backends.layout import Cells
from distfv.codegen.trace import computed_as
from distfv.grid import Box
from distfv.kernels.copies import copy_cells, pack, unpack
from distfv.parallel.subdomain import Subdomain
from distfv.parallel.transports import Parcels, Transport


@dataclass(frozen=True)
class Plan:
    """The places that each peer is sent, and those that it fills. A rank may be its own peer."""

    sends: Mapping[int, Cells]
    receives: Mapping[int, Cells]


def halo_plan(subdomain: Subdomain, width: int | None = None) -> Plan:
    """Fill each ghost cell within `width` that some rank owns, corners and periodic images too."""
    layout, me = subdomain.layout, subdomain.world.rank
    width = subdomain.ghost if width is None else width
    reach = layout.box.grown(width)
    sends: dict[int, list[Box]] = {}
    receives: dict[int, list[Box]] = {}
    for peer, window in enumerate(subdomain.windows):
        wanted = window.grown(width)
        for image in subdomain.images:
            if peer == me and not any(image):
                continue
            if box := reach & window.moved(image):
                receives.setdefault(peer, []).append(box)
            if box := layout.box & wanted.moved([-d for d in image]):
                sends.setdefault(peer, []).append(box)

    def places(boxes: Mapping[int, Sequence[Box]]) -> dict[int, Cells]:
        return {peer: np.concatenate([*map(layout.indices, some)]) for peer, some in boxes.items()}

    return Plan(places(sends), places(receives))


def bind_exchange(
    plan: Plan, field: Array, transport: Transport
) -> tuple[list[Launch], list[Launch]]:
    """The launches that start an exchange of all a field's rows, and those that finish it."""
    backend, me = field.backend, transport.world.rank
    starting: list[Launch] = []
    finishing: list[Launch] = []

    def parcels(places: Mapping[int, Cells]) -> tuple[Array, Parcels]:
        others = {peer: cells for peer, cells in places.items() if peer != me}
        ends = np.cumsum([0, *map(len, others.values())]) * field.shape[0]
        stretches = {peer: slice(*ends[k : k + 2].tolist()) for k, peer in enumerate(others)}
        buffer = backend.array(np.zeros(ends[-1], computed_as(field.dtype.name)))
        return backend.array(np.concatenate([np.zeros(0, np.int32), *others.values()])), Parcels(
            buffer, stretches
        )

    if {*plan.sends, *plan.receives} - {me}:
        (sent, outgoing), (filled, incoming) = parcels(plan.sends), parcels(plan.receives)
        start, finish = transport.messages(outgoing, incoming)
        packing = backend.items(
            pack, sent.shape[0], field=field, cells=sent, buffer=outgoing.buffer
        )
        unpacking = backend.items(
            unpack, filled.shape[0], field=field, cells=filled, buffer=incoming.buffer
        )
        starting, finishing = [packing, start], [finish, unpacking]
    if me in plan.sends:
        sources, targets = backend.array(plan.sends[me]), backend.array(plan.receives[me])
        starting.append(
            backend.items(
                copy_cells, sources.shape[0], field=field, sources=sources, targets=targets
            )
        )
    return starting, finishing
