"""Features to likelihood ratios."""
