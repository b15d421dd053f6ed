"""How many samples an audio file really holds.

libsndfile reads what it can of a file that is cut short, stops where the first of two joined files
ends, and guesses the length of an MP3, all without an error.
"""
