"""HTML pages on a case or an evaluation."""
