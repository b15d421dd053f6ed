"""The one runner from a corpus to tables of features."""
