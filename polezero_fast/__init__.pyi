from . import plots as plots
from .bulk.align_run import align as align
from .bulk.corpus_run import extract_corpus as extract_corpus
from .bulk.in_memory import extract as extract
from .demo import demo as demo
from .errors import PolezeroError as PolezeroError
from .export.tables import export as export
from .features.fitting import fit_spectra as fit_spectra
from .features.settings import Settings as Settings
from .gmm.adapt import adapt as adapt
from .gmm.em import train_ubm as train_ubm
from .gmm.mixture import Mixture as Mixture
from .gmm.score import score as score
from .plots.files import plot as plot
from .report.case import compare as compare
from .report.evaluation import evaluate as evaluate
from .scores import metrics as metrics
from .scores.calibration import Calibration as Calibration
from .scores.calibration import calibrate as calibrate
from .store.dataset import Dataset as Dataset
from .verification.model import Model as Model
from .verification.training import train as train
from .verification.workflow import enrol as enrol
from .verification.workflow import score_corpora as score_corpora

__version__: str
