"""Why a frame has, or lacks, values. features.columns names and explains each code."""

OK, UNVOICED, FEW_POLES, HIGH_F0, SILENT, NOT_FINITE, CLIPPED, TONE, NO_FIT = range(9)

# Frames with this code or a higher one have no values at all.
UNMEASURED = SILENT
