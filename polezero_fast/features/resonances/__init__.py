"""Formants and anti-formants: the roots that belong to the vocal tract."""
