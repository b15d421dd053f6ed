"""Gaussian mixtures: arrays in and out."""
