"""From a corpus to the tokens of speech that a system models, and the sides that they form."""
