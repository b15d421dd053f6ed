"""Users' files in: audio, annotations and manifests; synthetic speech; alignment."""
