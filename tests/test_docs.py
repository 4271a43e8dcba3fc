"""The manual's examples run, and its generated parts are current."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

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


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
