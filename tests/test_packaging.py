"""distfv works when installed outside the checkout."""

import configparser
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests import files

ROOT = Path(__file__).parents[1]
#: An example of each model but the flood, made small.
EXAMPLES = {
    "euler": ["sod", "time.end=0.01"],
    "incompressible": ["cavity", "time.end=0.01"],
    "lattice": ["cavity", "time.end=0.01", "model=lattice-boltzmann"],
    "poisson": ["poisson", "grid.cells=[64, 32]"],
    "elements": ["elements", "grid.cells=[2, 3, 1]"],
}
RUN_ALL = f"""
import distfv.kernels.ops as ops
from distfv.cli.commands import app
print(ops.__file__)
for folder, (name, *keys) in {EXAMPLES}.items():
    app(["run", name, "-o", folder, *(f"--set={{key}}" for key in keys)], standalone_mode=False)
"""


def run(*words, **how):
    subprocess.run([*map(str, words)], check=True, timeout=250, **how)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_an_example_of_every_model(distfv, tmp_path, source):
    project, site = tmp_path / "project", tmp_path / "site"
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "*-results")
    shutil.copytree(ROOT, project, symlinks=True, ignore=litter)
    if source == "wheel":  # by way of an sdist
        run(sys.executable, "-m", "build", "--outdir", tmp_path, project)
        (target,) = tmp_path.glob("*.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "test"]):
            run("git", *words, cwd=project)
        target = f"git+{project.as_uri()}"
    run(sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, target)
    shutil.rmtree(project)

    env = {"PYTHONPATH": str(site)}
    assert distfv(module=("-c", RUN_ALL), env=env).stdout.startswith(str(site))
    for folder in EXAMPLES:
        summary = files.summary(tmp_path / folder)
        assert summary["status"] == "finished"
        assert summary["steps"] or summary["solver"]["iterations"]
    run(
        site / "bin/distfv",
        "run",
        "flood",
        "--set",
        "time.end=300",
        cwd=tmp_path,
        env=os.environ | env,
    )
    assert files.summary(tmp_path / "flood-results")["volume"]["final"] > 0


def test_every_library_that_is_imported_is_declared():
    (setup := configparser.ConfigParser()).read(ROOT / "setup.cfg")
    extras = {key: x for key, x in setup["options.extras_require"].items() if key != "dev"}
    text = "\n".join([setup["options"]["install_requires"], *extras.values()])
    declared = {name.lower().replace("_", "-") for name in re.findall(r"^[\w-]+", text, re.M)}
    imported, owners = set(), packages_distributions()
    for path in [*ROOT.glob("distfv/**/*.py"), *ROOT.glob("kernels/**/*.py")]:
        imported |= {
            *re.findall(r"^ *(?:import|from(?= \S+ import )) (\w+)", path.read_text(), re.M)
        }
    libraries = imported - {*sys.stdlib_module_names, "distfv", "cupy", "cupyx"}
    assert {"numpy", "rasterio"} < libraries
    for name in libraries:
        assert declared & {x.lower().replace("_", "-") for x in owners.get(name, [name])}, name
