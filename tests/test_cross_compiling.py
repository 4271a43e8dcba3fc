"""The generated source compiles for machines that may not be at hand."""

import platform
import shutil
import subprocess

import pytest

from distfv.backends import compiler
from distfv.backends.cpu import CpuBackend
from distfv.backends.cupy import OPTIONS
from distfv.backends.gpu import gpu_source
from distfv.examples.synthetic import obstacle_course
from distfv.models.shallow_water.balance import read_start
from distfv.models.shallow_water.simulation import Simulation
from tests.floods import alone
from tests.test_nvrtc import all_kernels


@pytest.mark.optional
@pytest.mark.skipif(not shutil.which("hipcc"), reason="needs hipcc")
@pytest.mark.parametrize("real", ["float64", "float32"])
def test_hip_source_compiles_for_gfx90a(tmp_path, real):
    """One translation unit, with each kernel under a name of its own."""
    sources = [gpu_source(kernel, "cuda") for kernel in all_kernels(real)]
    preamble = sources[0].text.partition("\n\nKERNEL")[0]
    bodies = (
        source.text.removeprefix(preamble).replace(f" {source.name}_", f" {source.name}{k}_", 2)
        for k, source in enumerate(sources)
    )
    (tmp_path / "all.hip").write_text(
        "\n".join(["#include <hip/hip_runtime.h>", preamble, *bodies])
    )
    words = [
        "hipcc",
        "--genco",
        "--offload-arch=gfx90a",
        *OPTIONS["hip"],
        "all.hip",
        "-o",
        "all.co",
    ]
    subprocess.run(words, cwd=tmp_path, check=True)
    assert b"gfx90a" in (tmp_path / "all.co").read_bytes()


@pytest.mark.optional
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 instruction set")
@pytest.mark.skipif(not shutil.which("objdump"), reason="reads the machine code")
@pytest.mark.parametrize("real", ["float64", "float32"])
def test_cpu_source_compiles_to_512_bit_vectors(real):
    backend = CpuBackend()
    Simulation(read_start(obstacle_course(real), alone()), backend)
    (text,) = (text for text, kernel in backend.kernels.items() if kernel.name == "flood_step")
    library = compiler.build("wide", text, [*compiler.find_compiler()[:-1], "-march=cascadelake"])
    assert "%zmm" in subprocess.check_output(["objdump", "-d", library], text=True)
