"""Pure functions on samples: spectra, envelopes, speed and indicators."""
