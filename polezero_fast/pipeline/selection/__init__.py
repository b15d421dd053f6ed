"""Speech selectors: which frames of a recording are measured, and the segment of each."""
