"""Plots, HTML and exports."""
