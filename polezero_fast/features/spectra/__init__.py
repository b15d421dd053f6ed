"""Power spectra of frames, and the envelopes and all-pole models that are made from them."""
