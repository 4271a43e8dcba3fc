"""distfv works when installed outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import files

ROOT = Path(__file__).parents[1]


def run(*words, **how):
    subprocess.run([*map(str, words)], check=True, timeout=250, **how)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_example(distfv, tmp_path, source):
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
    where = "import distfv.kernels.ops as ops; print(ops.__file__)"
    assert distfv(module=("-c", where), env=env).stdout.startswith(str(site))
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
