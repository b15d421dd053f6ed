from .bulk.align_run import align as align
from .bulk.corpus_run import extract_corpus as extract_corpus
from .bulk.in_memory import extract as extract
from .errors import PolezeroError as PolezeroError
from .features.fitting import fit_spectra as fit_spectra
from .features.settings import Settings as Settings
from .report import plots as plots
from .report.case import compare as compare
from .report.demo import demo as demo
from .report.evaluation import evaluate as evaluate
from .report.export import export as export
from .report.figures import plot as plot
from .store.dataset import Dataset as Dataset
from .verification import metrics as metrics
from .verification.gmm import adapt as adapt
from .verification.gmm import train_ubm as train_ubm
from .verification.mixture import Mixture as Mixture
from .verification.model import Model as Model
from .verification.scoring import score as score
from .verification.training import train as train
from .verification.workflow import enrol as enrol
from .verification.workflow import score_corpora as score_corpora

__version__: str
