"""Why a frame has, or lacks, values. features.columns names and explains each code."""

OK, UNVOICED, FEW_POLES, SILENT, NOT_FINITE, CLIPPED, TONE, NO_FIT = range(8)

# Frames with this code or a higher one have no values at all.
UNMEASURED = SILENT
