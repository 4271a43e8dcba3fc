"""The manual's examples run, and its generated parts are current."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import typer

from distfv import Simulation
from distfv.cli.commands import app
from tests import files

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def block(page, language):
    return blocks(page, language)[0]


def commands(script):
    """The arguments of each call of distfv."""
    return [
        shlex.split(x, comments=True) for x in re.findall(r"(?:^|-m )distfv (.*)", script, re.M)
    ]


def shell(script, folder):
    subprocess.run(["bash", "-ec", script], cwd=folder, env=os.environ, check=True, timeout=200)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("script", "page"),
    [("case-reference", "case-reference.md"), ("scaling-model", "performance.md")],
)
def test_generated_text_is_current(script, page):
    text = subprocess.check_output([sys.executable, ROOT / "scripts" / script], text=True)
    assert text in (ROOT / "docs" / page).read_text()


def test_the_case_in_the_manual_runs(distfv, tmp_path):
    (tmp_path / "case.toml").write_text(block("cases.md", "toml"))
    distfv("run", "case.toml")
    assert files.gauges(tmp_path / "case-results").depth.max() > 0.2


def test_the_kernel_in_the_manual_runs(distfv):
    distfv(module=("-c", block("architecture.md", "python")))


@pytest.mark.parametrize("model", ["incompressible", "lattice-boltzmann"])
def test_the_flow_in_the_manual_runs(tmp_path, model):
    (tmp_path / "case.toml").write_text(block("incompressible.md", "toml"))
    assert (
        Simulation.from_case(tmp_path / "case.toml", f"model={model}")
        .step()
        .run()
        .to_xarray()
        .u.max()
        > 1.5
    )


@pytest.mark.parametrize("page", ["python.md", "linalg.md", "elements.md"])
def test_the_scripts_in_the_manual_run(page):
    for script in blocks(page, "python"):
        assert "assert" in script
        exec(script, {})


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles], (
                    f"{page.name}: {anchor}"
                )


def test_the_first_case_in_the_readme_ends_with_a_picture(tmp_path):
    script = blocks("../README.md", "sh")[1].partition("activate\n")[2]
    shell(script.replace("--resume", "--resume --set time.end=600"), tmp_path)
    assert (tmp_path / "out/flood.png").stat().st_size > 100_000


def test_the_tutorial_ends_with_a_hazard_map(tmp_path):
    for language, text in re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S
    ):
        if language == "toml":
            (tmp_path / "hills/storm.toml").write_text(text)
        else:
            shell(text, tmp_path)
    with rasterio.open(tmp_path / "storm/max_hazard.tif") as hazard:
        assert 0.005 < (hazard.read(1) > 2).mean() < 0.1
    assert (tmp_path / "storm/report.html").stat().st_size > 100_000
    assert files.summary(tmp_path / "finer")["volume"]["rain"] == pytest.approx(0.06 * 81e6)


def run_here(text, *overrides):
    """Runs a case in the working folder, and returns the folder of its results."""
    Path("case.toml").write_text(text)
    app(["run", "case.toml", *(f"--set={key}" for key in overrides)], standalone_mode=False)
    out = Path("case-results")
    assert files.summary(out)["status"] == "finished"
    return out


def valley(east, north, spacing):
    """What a fragment of a flood leaves out."""
    return f"""
        grid = {{ bounds = [[500000, {east}], [5200000, {north}]], spacing = {spacing} }}
        terrain.elevation = {{ expr = "(x - 500000) / 1000 - 30" }}
        initial.level = 0
        time = {{ start = 2023-08-27T14:00:00Z, end = 20 }}
    """


def test_the_gas_in_the_manual_runs(here):
    density = files.variables(run_here(block("schemes.md", "toml")) / "fields.nc")["density"]
    assert density[-1, 150] == pytest.approx(0.2656, rel=0.01)


def test_the_body_in_the_manual_feels_a_drag(here):
    case, nut = blocks("incompressible.md", "toml")
    channel = case.partition("[[body]]")[0]
    keys = ["grid.bounds=[[0, 2], [0, 1], [0, 1]]", "grid.spacing=0.0625", "time.end=0.02"]
    assert pd.read_csv(run_here(channel + nut, *keys) / "forces.csv").drag.iloc[-1] > 0


def test_the_sides_in_the_manual_run(here):
    Path("river.csv").write_text("0,50\n20,50\n")
    Path("tide.csv").write_text("time,harbour,point\n0,0,0\n20,0,0\n")
    case = valley(504000, 5200800, 40) + block("forcing.md", "toml")
    out = run_here(case, "friction.manning=0.03")
    assert files.summary(out)["volume"]["inflow"] >= 50 * 20


def test_the_refinement_in_the_manual_runs(here):
    files.geojson(Path("town.geojson"), (502000, 5202000, 502500, 5202500))
    Path("coarse-results").mkdir()
    x, y = np.arange(500500, 540000, 1000), np.arange(5200500, 5232000, 1000)
    deep = (x < 510000) & (y[:, None] > 5225000)
    files.netcdf(Path("coarse-results/maxima.nc"), 1.0 * deep, x, y, names=["max_depth"])
    out = run_here(valley(540000, 5232000, 1000) + block("refinement.md", "toml"))
    assert {1, 2, 4} <= {*np.unique(files.variables(out / "fields.nc")["refinement"])}


def test_the_output_in_the_manual_is_written(here):
    out = run_here(valley(504000, 5202000, 500) + block("results.md", "toml"), "time.end=1200")
    assert files.variables(out / "fields.nc")["time"].tolist() == [0, 900, 1200]
    assert files.variables(out / "fields-harbour.nc")["depth"].shape == (121, 3, 4)


def test_the_conversion_in_the_manual_runs(here, capsys):
    files.netcdf(Path("bed.nc"), -np.ones((4, 6)), np.arange(6) + 0.5, np.arange(4) + 0.5)
    Path("BG_param.txt").write_text("DEM = bed.nc?z\nendtime = 10\n")
    for words in commands(block("bg-flood.md", "sh")):
        app(words, standalone_mode=False)
    assert "case.toml is ready to run" in capsys.readouterr().out


def test_commands_that_need_a_cluster_or_a_long_run_are_understood():
    group = typer.main.get_command(app)
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    found = [words for page in pages for text in blocks(page, "sh") for words in commands(text)]
    assert {"scaling", "selftest", "run"} <= {words[0] for words in found}
    for name, *words in found:
        group.commands[name].make_context(name, words)
