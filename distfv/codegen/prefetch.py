"""Which rows a CPU's stencil should fetch ahead of its march."""

from distfv.codegen.graph import Node, Offset
from distfv.codegen.schedule import Schedule, Stage
from distfv.codegen.trace import array_name

#: A node of a field, and where from the present cell to fetch it.
Fetch = tuple[Node, Offset]


def fronts(schedule: Schedule) -> list[Fetch]:
    """Where each field is first touched, from a cell of the last stage."""
    kernel, found = schedule.kernel, dict[tuple[str, int], Fetch]()
    for stage in schedule.stages:
        written = [x.target for x in kernel.stores if stage is schedule.stages[-1]]
        for node in (*schedule.nodes(stage), *written):
            if node.op == "field" and not kernel.arrays[array_name(node)].is_profile:
                _, y, z = schedule.offset(node)
                front, key = (0, stage.high[1] + y, stage.lead + z), node.detail[:2]
                if key not in found or front[::-1] > found[key][1][::-1]:
                    found[key] = node, front
    return [*found.values()]


def among_stages(schedule: Schedule, fields: list[Fetch]) -> dict[Stage, list[Fetch]]:
    """The row after each of some `fronts`, shared among the stages by their length."""
    work = {stage: len([*schedule.nodes(stage)]) for stage in schedule.stages}
    plan: dict[Stage, list[Fetch]] = {stage: [] for stage in work}
    for node, (_, y, z) in fields:
        stage = max(work, key=lambda one: work[one] / (1 + len(plan[one])))
        y, z = (y + 1, z) if schedule.kernel.ndim == 3 else (y, z + 1)
        plan[stage].append((node, (0, y - stage.high[1], z - stage.lead)))
    return plan
