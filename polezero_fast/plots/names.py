"""Names of pictures, apart so that `--help` can list them without importing NumPy."""

PLOT_KINDS = ("spectrogram", "frame", "zplane", "speakers", "vowels", "murmur")
