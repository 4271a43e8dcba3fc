"""How a model is run. No choice here changes a bit of its results."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Execution:
    transport: str = "auto"
    #: Compute the interior while halos travel. By default, on GPUs and between nodes.
    overlap: bool | None = None
    skip_dry: bool = True
    tune: bool = True
    #: Replay steps as a CUDA graph, where there is one rank.
    graphs: bool = True
    #: Mark the phases of each step for the GPU's profiler.
    nvtx: bool = False
    #: Take several steps of a lattice in one pass over a CPU's memory.
    wavefront: bool = True
