"""Embeddings from a public neural encoder, to compare and fuse with. Needs Resemblyzer 0.1.4.

python benchmarks/accuracy/encoder.py ../shared/data/librispeech embeddings.npz
"""

import sys
from pathlib import Path

import numpy as np
import soundfile

if __name__ == "__main__":
    from resemblyzer import VoiceEncoder, preprocess_wav  # pytest imports this file without it

    encoder = VoiceEncoder("cpu")
    embeddings = {
        path.stem: encoder.embed_utterance(preprocess_wav(*soundfile.read(path, dtype="float32")))
        for path in Path(sys.argv[1]).rglob("*.flac")
    }
    np.savez(sys.argv[2], **embeddings)
