"""Translates a BG_Flood parameter file into a case."""

from pathlib import Path
from typing import Any

import tomli_w

from distfv.case.bg_flood.adaptation import Adaptation
from distfv.case.bg_flood.clock import Clock
from distfv.case.bg_flood.forcing import forcing_tables
from distfv.case.bg_flood.ground import ground_tables, start_tables
from distfv.case.bg_flood.outputs import output_tables
from distfv.case.bg_flood.parameters import Parameters
from distfv.case.load import validated
from distfv.errors import InputError
from distfv.io.files import writing


def convert_file(source: Path, target: Path, overwrite: bool) -> list[str]:
    """Returns what the user should be told."""
    if target.exists() and (not overwrite or target.samefile(source)):
        raise InputError(f"{target} exists: choose another with -o, or add --overwrite")
    given = Parameters(source, target.parent)
    clock, adaptation = Clock(given), Adaptation(given)
    tables, extent = ground_tables(given, adaptation.coarsest)
    forcing = forcing_tables(given, clock, extent)
    if forcing["boundary"]["default"] == "open":
        tables["terrain"]["nodata"] = "outflow"
    tables |= start_tables(given, clock, forcing["boundary"]) | forcing
    tables["refine"] = adaptation.rules(tables["initial"])
    tables = _pruned({**tables, "time": clock.table(), **output_tables(given, clock)})
    validated(tables, source)
    notes = given.notes()
    header = [f"Converted from BG_Flood's {source.name!a}.", *notes]
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        text = "".join(f"# {line}\n" for line in header) + "\n" + tomli_w.dumps(tables)
        target.write_text(text, encoding="utf-8")
    return [*notes, f"wrote {target}"]


def _pruned(item: Any) -> Any:
    """Without the keys that have nothing to say."""
    if isinstance(item, list):
        return [*map(_pruned, item)]
    if not isinstance(item, dict):
        return item
    entries = ((key, _pruned(value)) for key, value in item.items())
    return {key: value for key, value in entries if value not in (None, {}, [])}
