"""Names that `--help` lists. They are apart so that it need not import NumPy."""

# The systems that are meant to be asked for by name. ``recipes`` has them all, and checks a name.
USUAL_SYSTEMS = (
    "polezero", "polezero-six", "polezero-roots", "polezero-tokens", "formants", "mfcc",
    "mfcc-paper1", "mfcc-tuned", "generic",
)  # fmt: skip
PROTOCOLS = ("paper1", "paper2", "mismatch")
SIMULATED_SIDES = ("test", "enrol", "both")
