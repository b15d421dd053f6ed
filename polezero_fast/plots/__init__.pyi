from .performance import det as det
from .performance import tippett as tippett
from .speech import frame as frame
from .speech import spectrogram as spectrogram
from .speech import zplane as zplane
from .tokens import speakers as speakers
from .tokens import vowels as vowels
