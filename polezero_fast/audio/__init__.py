"""An audio file's samples, and whether the file is whole."""
