"""Names of systems and protocols, apart so that `--help` can list them without importing NumPy."""

SYSTEMS = (
    "polezero",
    "polezero-six",
    "polezero-roots",
    "polezero-tokens",
    "formants",
    "mfcc",
    "mfcc-paper1",
    "mfcc-tuned",
    "generic",
)
PROTOCOLS = ("paper1", "paper2", "mismatch")
SIMULATED_SIDES = ("test", "enrol", "both")
