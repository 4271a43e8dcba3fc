"""The keys for solid bodies."""

from distfv.case.schema.values import Map, Name, Table


class Body(Table):
    name: Name | None = None
    """In `forces.csv` and in messages. By default "body 1", and so on."""
    distance: Map
    """To its surface, and negative inside (m)."""
