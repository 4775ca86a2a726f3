"""Hydrophone recordings to normalised frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import scipy
import torch
from torch import Tensor

from seaops.audio import open_audio
from seaops.errors import InputError
from seaops.frontend import MAX_FRAME_VALUES, Frontend
from seaops.tracks import Clip, Stream, Track, agreed_rate, shared_rate

MIN_LENGTH = 128
HIGHEST_RATE = 16_000.0  # that is taken from the files
FRAME_SECONDS = 4096 / 3000  # as in the paper


@dataclass(frozen=True, kw_only=True)
class SonarFrontend(Frontend):
    """A frame is `length` samples at `rate`. Where either is None, training chooses it."""

    field: ClassVar[str] = "sonar"
    suffixes: ClassVar[tuple[str, ...]] = (
        ".wav",
        ".flac",
        ".aif",
        ".aiff",
        ".w64",
        ".rf64",
        ".ogg",
        ".opus",
        ".mp3",
        ".m4a",
    )

    rate: float | None = 3000.0
    length: int | None = 4096

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frame_length < MIN_LENGTH:
            raise InputError(f"the frame length must be at least {MIN_LENGTH}, not {self.length}")

    @property
    def frame_length(self) -> int:
        if self.length is not None:
            return self.length
        samples = min(round(FRAME_SECONDS * (self.rate or HIGHEST_RATE)), MAX_FRAME_VALUES)
        return scipy.fft.next_fast_len(max(samples, MIN_LENGTH), real=True)

    def settled(self, clips: Sequence[Clip]) -> Self:
        if self.rate:
            return self
        tracks = dict.fromkeys((clip.label, clip.track) for clip in clips)
        rates = {(label, track): self.open(track).rate or HIGHEST_RATE for label, track in tracks}
        return replace(self, rate=min(HIGHEST_RATE, shared_rate(rates)))

    def sized(self) -> Self:
        return replace(self, length=self.frame_length)

    def shortened(self, samples: int) -> Self:
        return replace(self, length=max(MIN_LENGTH, samples))

    def open(self, track: Track) -> Stream:
        audio = open_audio(track.path)
        column = _column(track, audio.channels)
        blocks = (np.ascontiguousarray(block[:, column]) for block in audio.blocks)  # lets go of the other channels
        return Stream(blocks, agreed_rate(track, audio.rate))

    def open_array(self, array: np.ndarray, track: Track) -> Stream:
        """Takes (samples,), (samples, channels) or (channels, samples): the longer axis is time."""
        if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
            raise InputError(
                f"{track.path}: expected real samples in 1 or 2 dimensions, got {array.dtype} of shape {array.shape}"
            )
        block = array[:, None] if array.ndim == 1 else array if len(array) >= array.shape[1] else array.T
        return Stream([block[:, _column(track, block.shape[1])]], track.rate)

    def features(self, frames: Tensor) -> Tensor:
        """(N, length), each with mean 0 and peak 1."""
        mean = frames.mean(-1, keepdim=True)
        peak = torch.maximum(frames.amax(-1, keepdim=True) - mean, mean - frames.amin(-1, keepdim=True))
        return (frames - mean).div_(peak.clamp_min(1e-37))


def _column(track: Track, channels: int) -> int:
    """The index of the channel that `track` names, or of the first."""
    if track.cell is not None or track.variable is not None:
        raise InputError(f"{track.path}: audio has channels, not range cells or variables")
    if not 1 <= (channel := 1 if track.channel is None else track.channel) <= channels:
        raise InputError(f"{track.path}: has no channel {channel}; its channels are 1 to {channels}")
    return channel - 1
