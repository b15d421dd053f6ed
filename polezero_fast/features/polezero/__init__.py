"""The papers' pole-zero fit, and its plain roots."""
