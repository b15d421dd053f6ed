"""Recordings and manifests, the matching of annotations to them, and alignment."""
