"""Protocols and experiments."""
