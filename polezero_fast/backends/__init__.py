"""Back ends: each turns the frames of two sides into a raw score. They work on arrays alone."""
