"""Floods and tsunamis: the shallow-water equations over real terrain."""
