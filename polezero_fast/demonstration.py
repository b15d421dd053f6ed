"""The whole chain, on synthetic speakers."""

from __future__ import annotations

import logging
from pathlib import Path

from polezero_fast.arguments import checked
from polezero_fast.errors import PolezeroError
from polezero_fast.export.tables import export
from polezero_fast.extraction import extract_corpus
from polezero_fast.plots.files import plot
from polezero_fast.report.case import compare
from polezero_fast.report.evaluation import evaluate
from polezero_fast.simulate.synthetic import write_corpus
from polezero_fast.store.files import FilePath, write_text
from polezero_fast.store.outputs import check_folder
from polezero_fast.verification.scoring import score_corpora
from polezero_fast.verification.training import train

logger = logging.getLogger(__name__)

_NOTE = "These speakers are synthetic. The figures say nothing about real voices."
_MARKER = "SYNTHETIC.txt"


@checked
def demo(output: FilePath = "demo") -> Path:
    """Synthesise a corpus and run every step on it. Returns the path of report.html."""
    folder = Path(output)
    check_folder(folder)
    marker = folder / _MARKER
    if any(folder.glob("*")) and not (marker.is_file() and _NOTE.encode() in marker.read_bytes()):
        raise PolezeroError(f"{output} holds other files. Choose a new folder for the demo.")
    write_text(marker, _NOTE + "\n")
    logger.info("Synthesising speakers into %s", folder / "corpus")
    manifest = write_corpus(folder / "corpus")
    new_speakers = write_corpus(folder / "case", speakers=4, seed=1)
    known, questioned = sorted((folder / "case").glob("*/*.wav"))[:2]
    logger.info("Measuring their nasals into %s", folder / "features")
    extract_corpus(manifest, folder / "features", labels="N,M")
    export(folder / "features", folder / "tokens.csv", "token")
    (folder / "spectrogram.png").unlink(missing_ok=True)  # release 0.1.0 left no mark in it
    plot(known, folder / "spectrogram.png", start_s=0.05, end_s=1.2)
    logger.info("Training a model, and comparing new speakers with it")
    model = train(manifest, folder / "model.pz")
    score_corpora(model, new_speakers, questioned, folder / "case-scores.parquet")
    compare(folder / "model.pz", known, questioned, folder / "case.html", note=_NOTE)
    evaluate(manifest, folder, note=_NOTE)
    return folder / "report.html"
