"""The detector's training data, tube model and trainer. This folder is not installed."""
