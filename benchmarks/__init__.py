"""Timings, and studies of accuracy. This folder is not installed."""
