"""Synthetic speakers, and the rooms, noises and channels that degrade speech."""
