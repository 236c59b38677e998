"""The input contract: what every network sees, in training, evaluation and the daemon alike."""

import functools
import math

import torch
from torch import Tensor

from models.base.card import Card


def prepare(windows: Tensor, card: Card) -> Tensor:
    """Resample, band-limit, equalise and normalise raw windows.

    `windows` is float32 (n, span) in any unit and at any rate; each row lasts as long as the card's segment.
    Returns (n, segment) with no mean, nothing above `band_hz` and an RMS of 1. A flat or non-finite row comes
    back as zeros, and no row affects another.
    """
    return from_spectrum(spectrum_of(windows, card), card)


def spectrum_of(windows: Tensor, card: Card) -> Tensor:
    """The first half of `prepare`: complex spectra of raw windows, in the bins of the card's segment."""
    span = windows.shape[1]
    length_in, length_out = _fft_lengths(span, card.segment)
    # Taking off a sample first makes a flat row exactly zero, and keeps an offset from costing precision.
    centred = windows - windows[:, :1]
    if length_in > span:
        centred -= centred.mean(1, keepdim=True)
    spectrum: Tensor = torch.fft.rfft(centred, length_in)
    if length_out != card.segment:  # the gains are for the bins of the segment
        spectrum = torch.fft.rfft(torch.fft.irfft(spectrum, length_out), card.segment)
    return spectrum


def from_spectrum(spectrum: Tensor, card: Card) -> Tensor:
    """The second half of `prepare`."""
    if card.equaliser_db:
        spectrum = sharpened(spectrum)
    gains = _gains(card.equaliser_db, card.bins, spectrum.shape[1], spectrum.device)
    return equalise(spectrum, gains, card.segment).nan_to_num_(0, 0, 0)


def sharpened(spectrum: Tensor) -> Tensor:
    """Magnitudes to the power of 1.5, with their phases kept, which lifts lines out of noise.

    MCFCNN's 64 taps resolve only about 190 Hz, so this and the equaliser are how it sees single lines.
    """
    real, imaginary = spectrum.real, spectrum.imag
    return spectrum * (real * real).addcmul_(imaginary, imaginary).sqrt_().sqrt_()


def equalise(spectrum: Tensor, gains: Tensor, segment: int) -> Tensor:
    """The windows (n, segment) that have `spectrum` times `gains`, scaled to an RMS of 1."""
    signal: Tensor = torch.fft.irfft(spectrum * gains, segment)
    scale: Tensor = math.sqrt(segment) / torch.linalg.vector_norm(signal, dim=1, keepdim=True)
    return signal * scale


@functools.lru_cache(maxsize=256)
@torch.inference_mode(False)
def _gains(equaliser_db: tuple[float, ...], bins: int, length: int, device: torch.device) -> Tensor:
    """For `length` bins; zero at 0 Hz and from `bins` on. Complex, so that multiplying converts nothing."""
    gains = torch.zeros(max(bins, length), dtype=torch.cfloat)
    gains[1:bins] = 10 ** (torch.tensor(equaliser_db[1:]) / 20) if equaliser_db else 1
    return gains[:length].to(device)


@functools.lru_cache(maxsize=256)
def _fft_lengths(span: int, segment: int) -> tuple[int, int]:
    """Lengths to transform from and back to, in the ratio of `span` to `segment`, and fast if possible.

    Padding both keeps the time scale. Cropping the input to a fast length would shift every frequency.
    """
    for length_out in range(segment, segment * 3 // 2):
        length_in = round(length_out * span / segment)
        if _is_fast(length_out) and _is_fast(length_in):
            return length_in, length_out
    return span, segment


def _is_fast(length: int) -> bool:
    """Whether `length` has no prime factor above 13."""
    return pow(2 * 3 * 5 * 7 * 11 * 13, 32, length) == 0
