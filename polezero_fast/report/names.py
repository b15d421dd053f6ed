"""Names of pictures and exports, apart so that `--help` can list them without importing NumPy."""

PLOT_KINDS = ("spectrogram", "frame", "zplane", "speakers")
EXPORT_ROWS = ("frame", "token", "problem")
