"""Radar echoes to complex time-frequency spectra."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from seaops.errors import InputError
from seaops.frontend import MAX_FRAME_VALUES, Frontend
from seaops.radar import readers
from seaops.radar.detect import select_cell
from seaops.radar.echoes import array_echoes
from seaops.tracks import Stream, Track

WINDOW, HOP = 96, 16
FAST_RATE, MOST_DOUBLINGS = 5000, 3  # above this PRF, a window of 96 pulses is too brief to resolve a boat's Doppler
MIN_WINDOW = 8
MIN_STEPS = 4
SCALINGS = ("log", "plain")


@dataclass(frozen=True, kw_only=True)
class RadarFrontend(Frontend):
    """A frame is `steps` Hann windows of `window` pulses, `hop` pulses apart. If those are None, the rate decides."""

    field: ClassVar[str] = "radar"
    suffixes: ClassVar[tuple[str, ...]] = tuple(readers.READERS)

    window: int | None = WINDOW
    hop: int | None = HOP
    steps: int = 64
    scaling: str = "log"

    def __post_init__(self) -> None:
        super().__post_init__()
        window, hop = self._stft
        for name, value, least in ("window", window, MIN_WINDOW), ("hop", hop, 1), ("steps", self.steps, MIN_STEPS):
            if value < least:
                raise InputError(f"the STFT's {name} must be at least {least}, not {value}")
        if window * self.steps > MAX_FRAME_VALUES:
            raise InputError(f"the STFT's window x steps may be at most {MAX_FRAME_VALUES:,}")
        if self.scaling not in SCALINGS:
            raise InputError(f"the scaling must be {' or '.join(SCALINGS)}, not {self.scaling!r}")

    @property
    def _stft(self) -> tuple[int, int]:
        """The window and the hop."""
        times = 2 ** min(math.ceil(math.log2(max(round(self.rate or 0), FAST_RATE) / FAST_RATE)), MOST_DOUBLINGS)
        return WINDOW * times if self.window is None else self.window, HOP * times if self.hop is None else self.hop

    @property
    def frame_length(self) -> int:
        window, hop = self._stft
        return window + (self.steps - 1) * hop

    def sized(self) -> Self:
        window, hop = self._stft
        return replace(self, window=window, hop=hop)

    def shortened(self, samples: int) -> Self:
        """With fewer steps and, where the fewest are still too long, with the window and the hop halved."""
        window, hop = self._stft
        is_free = self.window is None and self.hop is None
        while is_free and window > WINDOW and window + self.steps // 2 * hop > samples:  # half the steps come first
            window, hop = window // 2, hop // 2
        steps = min(self.steps, (samples - window) // hop + 1)
        if steps >= MIN_STEPS or (window, hop) == (MIN_WINDOW, 1):
            return replace(self, window=window, hop=hop, steps=max(MIN_STEPS, steps))
        return replace(self, window=max(MIN_WINDOW, window // 2), hop=max(1, hop // 2)).shortened(samples)

    def open(self, track: Track) -> Stream:
        return select_cell(readers.read_echoes(track), track)

    def open_array(self, array: np.ndarray, track: Track) -> Stream:
        return select_cell(array_echoes(array, track, track.rate), track)

    def is_recording(self, path: Path) -> bool:
        return readers.is_recording(path)

    def files(self, path: Path) -> list[Path]:
        return readers.files(path)

    def features(self, frames: Tensor) -> Tensor:
        """Complex (N, 1, window, steps): Doppler bins from the most negative up, then time."""
        frames = frames - frames.mean(-1, keepdim=True)
        frames = frames / frames.abs().amax(-1, keepdim=True)
        window, hop = self._stft
        taper = torch.hann_window(window, device=frames.device)
        spectra = torch.fft.fftshift(torch.fft.fft(frames.unfold(-1, window, hop) * taper), -1)
        magnitude = spectra.abs().clamp_min(torch.finfo(taper.dtype).eps)  # (N, steps, window)
        if self.scaling == "log":
            median = magnitude.flatten(1).median(1).values[:, None, None]
            gain = torch.log1p(magnitude / median) / magnitude
        else:
            gain = 1 / magnitude.amax((1, 2), keepdim=True)
        return (spectra * gain).mT.unsqueeze(1).contiguous()
