"""Compiled arithmetic on arrays, a file per step."""
