"""Cepstral features, for speaker comparison."""
