"""Pictures of a finished or running job, and a report that holds them all."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib

from distfv.io.files import writing
from distfv.io.folder import Folder
from distfv.io.pictures import charts
from distfv.io.pictures.flows import Flow
from distfv.io.pictures.maps import Atlas
from distfv.io.pictures.report import report
from distfv.io.pictures.run import Run
from distfv.io.results import Observation


def draw(folder: Folder, observations: Sequence[Observation] = ()) -> list[Path]:
    """Returns the files' paths. `observations` add to, or replace, those of the case."""
    with Run(folder, observations) as run, matplotlib.rc_context({"text.parse_math": False}):
        artist = Flow(run) if not run.is_flood else Atlas(run) if len(run.axes) == 2 else None
        stem = "flood" if run.is_flood else "flow"
        figures = {
            f"{stem}.png": artist.overview() if artist else charts.profiles(run),
            "hazards.png": artist.hazards() if isinstance(artist, Atlas) else None,
            "gauges.png": charts.hydrographs(run),
            "flows.png": charts.flows(run),
            "ledger.png": charts.ledger(run) if run.is_flood else None,
        }
        paths = []
        with writing(folder.path):
            for name, figure in figures.items():
                if figure:
                    paths.append(folder.path / name)
                    figure.savefig(paths[-1], dpi=130)
            if artist and (frames := artist.animation()):
                paths.append(folder.path / f"{stem}.gif")
                frames[0].save(
                    paths[-1], save_all=True, append_images=frames[1:], duration=200, loop=0
                )
            (folder.path / "report.html").write_text(report(run, paths), encoding="utf-8")
    return [*paths, folder.path / "report.html"]
