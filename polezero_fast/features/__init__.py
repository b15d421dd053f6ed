"""Samples to columns, and the settings that govern them."""
