"""Ranks: who owns which cells, and how they exchange and reduce."""
