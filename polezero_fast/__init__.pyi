from .bulk.corpus_run import extract_corpus as extract_corpus
from .bulk.in_memory import extract as extract
from .corpus.alignment import align as align
from .errors import PolezeroError as PolezeroError
from .features.fitting import fit_spectra as fit_spectra
from .features.settings import Settings as Settings
from .report import plots as plots
from .report.case import compare as compare
from .report.evaluation import evaluate as evaluate
from .report.export import export as export
from .verification import metrics as metrics
from .verification.gmm import adapt as adapt
from .verification.gmm import train_ubm as train_ubm
from .verification.scoring import score as score
from .verification.workflow import enrol as enrol
from .verification.workflow import score_corpora as score_corpora
from .verification.workflow import train as train

__version__: str
