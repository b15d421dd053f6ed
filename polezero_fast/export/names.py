"""Names of exports, apart so that `--help` can list them without importing NumPy."""

EXPORT_ROWS = ("frame", "token", "speaker", "problem")
