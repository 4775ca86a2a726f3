"""A stream brought to the model's rate in constant memory, with a record of where it was silent or not finite."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from seaops.tracks import Stream, rechunk

BLOCK = 1 << 19  # samples, at most, on either side of the resampler
OFFSET_SAMPLES = 1 << 17  # the first ones, which give the DC offset
TILE = 16  # samples at the model's rate that share one flag
FILTER_REACH = 256  # samples at the lower of the two rates
SILENT_SHARE = 0.9  # a frame is silent if more of its tiles are constant
CONSTANT, NOT_FINITE = 1, 2


@dataclass
class Timeline:
    """How a resampled series relates to its source. It grows as the source is read."""

    rate: float | None  # of the source, if it has one
    ratio: float  # resampled samples for each of the source
    cell: int | None = None
    source_length: int = 0
    flags: bytearray = field(default_factory=bytearray)  # one for each tile

    @property
    def tile(self) -> int:
        """In samples of the source."""
        return max(2, round(TILE / self.ratio))

    @property
    def length(self) -> int:
        """In resampled samples."""
        return int(self.source_length * self.ratio + 0.5)

    def spans(self, offsets: np.ndarray, length: int) -> np.ndarray:
        """(frames, 2) first and one-past-last source sample of the frames at these resampled offsets."""
        return np.rint(np.add.outer(offsets, [0, length]) / self.ratio).astype(np.int64).clip(max=self.source_length)

    def usable(self, spans: np.ndarray) -> np.ndarray:
        """(frames,) False where a span of the source is silent, or touches a sample that is not finite."""
        if not len(spans):
            return np.zeros(0, bool)
        first = spans.min() // self.tile
        below, above = spans // self.tile - first, -(-spans // self.tile) - first
        flags = np.frombuffer(self.flags[first : first + above.max()], np.uint8)
        constant, broken = (np.flatnonzero(flags == kind) for kind in (CONSTANT, NOT_FINITE))
        start, end = above[:, 0], np.maximum(below[:, 1], above[:, 0])  # the tiles that lie wholly inside
        is_silent = constant.searchsorted(end) - constant.searchsorted(start) > SILENT_SHARE * (end - start)
        return ~is_silent & (broken.searchsorted(above[:, 1]) == broken.searchsorted(below[:, 0]))


def resample(
    stream: Stream, timeline: Timeline, on_source: Callable[[memoryview], object] | None = None
) -> Iterator[np.ndarray]:
    """Yields single-precision blocks at the model's rate, and keeps `timeline` ahead of them.

    The result does not depend on how the stream is cut into blocks. `on_source` sees the bytes that are resampled.
    """
    blocks = _clean(stream, timeline, on_source)
    if timeline.ratio == 1:
        yield from blocks
        return
    import soxr

    resampler, done = None, 0
    for block in blocks:
        parts = block.view(np.float32).reshape(len(block), -1)
        resampler = resampler or soxr.ResampleStream(1, timeline.ratio, parts.shape[1])
        resampled = resampler.resample_chunk(parts).view(block.dtype)[:, 0]
        done += len(resampled)
        yield resampled
    if resampler:
        # Left to itself the filter would run on into zeros, and make a step of any offset that has drifted.
        rest = np.tile(np.median(parts[-4096:], 0), (round(FILTER_REACH / min(timeline.ratio, 1)), 1))
        yield resampler.resample_chunk(rest, last=True).view(block.dtype)[: timeline.length - done, 0]


def _clean(
    stream: Stream, timeline: Timeline, on_source: Callable[[memoryview], object] | None
) -> Iterator[np.ndarray]:
    """Single-precision blocks, without gaps and without the DC offset, which would be a step at the start."""
    tile, offset = timeline.tile, None
    for block in rechunk(stream.blocks, tile * max(1, int(BLOCK / max(timeline.ratio, 1)) // tile)):
        if is_whole := block.dtype.kind in "iu":
            scale, block = 2.0 ** (1 - 8 * block.itemsize), block.astype(np.float32)
            block *= scale
        offset = _level(block[:OFFSET_SAMPLES]) if offset is None else offset
        with np.errstate(over="ignore", invalid="ignore"):
            block = np.subtract(block, offset, out=block if is_whole else None)  # only those are copies
            block = block.astype(np.complex64 if np.iscomplexobj(block) else np.float32, copy=False)

        tiles = (np.pad(block, (0, -len(block) % tile), "edge") if len(block) % tile else block).reshape(-1, tile)
        flags, suspects = np.zeros(len(tiles), np.uint8), tiles[:, 0] == tiles[:, -1]  # the ends rule most tiles out
        flags[suspects] = (tiles[suspects] == tiles[suspects, :1]).all(1) * CONSTANT
        if not is_whole and not (finite := np.isfinite(tiles)).all():
            flags[~finite.all(1)] = NOT_FINITE
            block[~np.isfinite(block)] = _level(block)  # or the filter would spread the gap into good frames
        timeline.flags += flags.tobytes()
        timeline.source_length += len(block)
        if on_source:
            on_source(block.data)
        yield block


def _level(block: np.ndarray) -> complex:
    probe = block[:: len(block) // 4096 + 1]
    probe = probe[np.isfinite(probe)]
    if not len(probe):
        return 0.0
    real = float(np.median(probe.real))
    return complex(real, np.median(probe.imag)) if np.iscomplexobj(block) else real
