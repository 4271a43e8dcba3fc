"""A fingerprint of everything in a case that its results depend on."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distfv.case import schema
from distfv.case.maps import raster_address


def fingerprint(case: schema.Case, folder: Path) -> dict[str, str]:
    """A digest for each table. Files count by their contents, so a case may be moved.

    Keys at their defaults are left out, so that a key added later changes no fingerprint.
    """

    def resolved(item: Any) -> Any:
        if isinstance(item, list):
            return [*map(resolved, item)]
        if not isinstance(item, dict):
            return item
        return {
            key: contents(value) if key in ("file", "polygons") else resolved(value)
            for key, value in item.items()
        }

    def contents(name: str) -> list[str | None]:
        path, variable = raster_address(name, folder)
        with path.open("rb") as file:
            return [hashlib.file_digest(file, "sha256").hexdigest(), variable]

    free = {"output": {"checkpoint_interval"}, "time": {"min_step"}}
    tables = case.model_dump(mode="json", exclude_defaults=True, exclude=free)
    return {
        name: hashlib.sha256(json.dumps(resolved(table), sort_keys=True).encode()).hexdigest()[:16]
        for name, table in tables.items()
        if table != {}
    }


def differences(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    """The tables in which two fingerprints differ."""
    return sorted(name for name in {*one, *other} if one.get(name) != other.get(name))
