"""Tables and Praat files."""
