"""Voice activity detection, recording conditions and audio fingerprints."""
