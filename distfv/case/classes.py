"""Tables that turn classes, of land cover or soil, into values."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from distfv.case.schema.values import Layer
from distfv.errors import InputError
from distfv.io.records import read_classes


def _key(name: Any) -> float | str:
    with suppress(TypeError, ValueError):
        return float(name)
    return str(name).strip().lower()


class ClassTable:
    def __init__(self, layer: Layer, folder: Path) -> None:
        given: Any = layer.classes
        if isinstance(given, str):
            given = read_classes(folder / given, layer.column)
        self._values = {_key(name): value for name, value in given.items()}
        self._other = layer.other

    def of_attributes(self, classes: NDArray[Any]) -> NDArray[np.float64]:
        return np.array([self._value(_key(name), "a polygon") for name in classes])

    def of_pixels(self, classes: NDArray[np.float64], owner: str) -> NDArray[np.float64]:
        found = np.unique(classes)
        values = [np.nan if np.isnan(one) else self._value(one, owner) for one in found]
        return np.array(values)[np.searchsorted(found, classes)]

    def _value(self, key: float | str, owner: str) -> float:
        if (value := self._values.get(key, self._other)) is None:
            name = repr(key) if isinstance(key, str) else f"{key:.10g}"
            raise InputError(f"{owner} has the class {name}: add it to classes, or give other")
        return value
