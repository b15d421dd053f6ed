"""Timings beside other tools, which `make bench` runs, and a study of scaling."""
