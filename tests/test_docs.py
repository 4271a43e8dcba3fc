"""The manual's examples run, and its generated parts are current."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import rasterio

from distfv import Simulation
from distfv.case.load import validated
from tests import files

ROOT = Path(__file__).parents[1]


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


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
    case, body = re.findall(
        r"```toml\n(.*?)```", (ROOT / "docs/incompressible.md").read_text(), re.S
    )
    (tmp_path / "case.toml").write_text(case)
    assert (
        Simulation.from_case(tmp_path / "case.toml", f"model={model}")
        .step()
        .run()
        .to_xarray()
        .u.max()
        > 1.5
    )
    validated(tomllib.loads(case + body), tmp_path)


@pytest.mark.parametrize("page", ["python.md", "linalg.md", "elements.md"])
def test_the_scripts_in_the_manual_run(page):
    for script in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S):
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


def test_the_tutorial_ends_with_a_hazard_map(tmp_path):
    for language, text in re.findall(
        r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S
    ):
        if language == "toml":
            (tmp_path / "hills/storm.toml").write_text(text)
        else:
            subprocess.run(["bash", "-ec", text], cwd=tmp_path, check=True, timeout=200)
    with rasterio.open(tmp_path / "storm/max_hazard.tif") as hazard:
        assert 0.005 < (hazard.read(1) > 2).mean() < 0.1
    assert (tmp_path / "storm/report.html").stat().st_size > 100_000
    assert files.summary(tmp_path / "finer")["volume"]["rain"] == pytest.approx(0.06 * 81e6)


@pytest.mark.parametrize("page", ["forcing.md", "refinement.md", "results.md", "schemes.md"])
def test_fragments_of_cases_are_valid(page):
    validated({"time": {"end": 1}, **tomllib.loads(block(page, "toml"))}, Path(page))
