"""Pictures of a finished or running job, and a report that holds them all."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib

from distfv.io.files import writing
from distfv.io.folder import Folder
from distfv.io.pictures import charts
from distfv.io.pictures.maps import Atlas
from distfv.io.pictures.report import report
from distfv.io.pictures.run import Run
from distfv.io.results import Observation


def draw(folder: Folder, observations: Sequence[Observation] = ()) -> list[Path]:
    """Returns the files' paths. `observations` add to, or replace, those of the case."""
    with Run(folder, observations) as run, matplotlib.rc_context({"text.parse_math": False}):
        atlas = Atlas(run) if len(run.axes) == 2 else None
        figures = {
            "flood.png": atlas.overview() if atlas else charts.profiles(run),
            "hazards.png": atlas and atlas.hazards(),
            "gauges.png": charts.hydrographs(run),
            "flows.png": charts.flows(run),
            "ledger.png": charts.ledger(run),
        }
        paths = []
        with writing(folder.path):
            for name, figure in figures.items():
                if figure:
                    paths.append(folder.path / name)
                    figure.savefig(paths[-1], dpi=130)
            if atlas and (frames := atlas.animation()):
                paths.append(folder.path / "flood.gif")
                frames[0].save(
                    paths[-1], save_all=True, append_images=frames[1:], duration=200, loop=0
                )
            (folder.path / "report.html").write_text(report(run, paths), encoding="utf-8")
    return [*paths, folder.path / "report.html"]
