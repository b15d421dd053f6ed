"""A reader for each format of annotation, and what phone labels mean."""
