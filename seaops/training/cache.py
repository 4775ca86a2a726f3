"""Tracks at the model's rate, prepared once and then mapped from disk.

An entry is one file: the samples, the timeline's flags, a JSON description, and that description's length. Its name
holds all that the content depends on, so an entry that exists is valid. Labels and frame settings are not among that.
"""

import functools
import hashlib
import json
import logging
import os
import shutil
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from seaops.errors import InputError, check_file
from seaops.frontend import Frontend
from seaops.resample import Timeline, resample
from seaops.tracks import Track
from seaops.training.files import replacing
from seaops.training.progress import progress

log = logging.getLogger(__name__)

VERSION = 3  # of all that decides an entry's content: the readers, the detector, resampling and this layout
MAX_WORKERS = 8
MAX_MAPS = 30_000  # Linux allows a process 65,530
UNUSED_SECONDS = 30 * 86400  # after which an entry is deleted
SUFFIX = ".track"


@dataclass(frozen=True)
class Entry:
    path: Path
    timeline: Timeline
    is_complex: bool
    fingerprint: str  # of the source's samples, so that a copy under another name or in another format is known

    @property
    def samples(self) -> np.ndarray:
        return _map(self.path, self.timeline.length, self.is_complex)


@functools.lru_cache(MAX_MAPS)
def _map(path: Path, length: int, is_complex: bool) -> np.ndarray:
    """Unlike NumPy's maps, torch's keep no file open, of which a process may have as few as 256."""
    try:
        return torch.from_file(str(path), False, length, dtype=torch.cfloat if is_complex else torch.float).numpy()
    except RuntimeError as error:
        raise InputError(f"{path}: was taken from the cache while in use; repeat the command with --resume") from error


def unmap() -> None:
    """Lets go of every entry's pages. They stay in the system's file cache."""
    _map.cache_clear()


def folder() -> Path:
    home = os.environ.get("SEAOPS_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "seaops")
    return Path(home, "tracks")


def prepare(tracks: Iterable[Track], frontend: Frontend) -> dict[Track, Entry]:
    """Each track's entry. Those that are missing, stale or damaged are built, in parallel."""
    paths = {track: _path(track, frontend) for track in dict.fromkeys(tracks)}
    entries = {track: entry for track, path in paths.items() if (entry := _read(path))}
    if not (missing := [track for track in paths if track not in entries]):
        return entries
    stop, pool = threading.Event(), ThreadPoolExecutor(min(MAX_WORKERS, os.cpu_count() or 1))
    try:
        folder().mkdir(0o700, parents=True, exist_ok=True)
        _tidy([paths[track] for track in missing])
        # Decoding, resampling and hashing all release the interpreter's lock.
        jobs = {track: pool.submit(_build, track, frontend, paths[track], stop) for track in missing}
        for track in progress(missing, "Preparing"):
            entries[track] = jobs[track].result()
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror}; SEAOPS_CACHE moves the cache", error.filename) from error
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return entries


def _path(track: Track, frontend: Frontend) -> Path:
    """WHAT-STATE.track. A file's change time moves even where a tool puts its modification time back."""
    state: list[object] = [VERSION]
    for file in frontend.files(track.path):
        check_file(file)
        status = file.stat()
        state.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    what = replace(track, path=track.path.resolve()), frontend.field, frontend.rate and float(frontend.rate)
    return folder() / ("-".join(hashlib.sha256(ascii(key).encode()).hexdigest()[:24] for key in (what, state)) + SUFFIX)


def _build(track: Track, frontend: Frontend, path: Path, stop: threading.Event) -> Entry:
    stream, digest, is_complex = frontend.open(track), hashlib.sha256(), False
    timeline = frontend.timeline(stream, track.path)
    with replacing(path, contested=True) as partial, partial.open("wb") as file:
        for block in resample(stream, timeline, digest.update):
            if stop.is_set():
                raise KeyboardInterrupt
            is_complex = np.iscomplexobj(block)
            file.write(np.ascontiguousarray(block).data)
        entry = Entry(path, timeline, is_complex, digest.hexdigest()[:32])
        described = {name: value for name, value in vars(timeline).items() if name != "flags"}
        description = json.dumps([described, len(timeline.flags), is_complex, entry.fingerprint]).encode()
        file.write(timeline.flags + description + len(description).to_bytes(2))
    return entry


def _read(path: Path) -> Entry | None:
    try:
        with path.open("rb") as file:
            file.seek(-2, os.SEEK_END)
            size = int.from_bytes(file.read())
            file.seek(-2 - size, os.SEEK_END)
            described, tiles, is_complex, fingerprint = json.loads(file.read(size))
            sample_bytes = file.seek(-2 - size - tiles, os.SEEK_END)
            timeline = Timeline(**described, flags=bytearray(file.read(tiles)))
    except (OSError, ValueError, TypeError):
        return None
    with suppress(OSError):
        os.utime(path)  # marks it as in use
    is_whole = sample_bytes == timeline.length * (8 if is_complex else 4)
    return Entry(path, timeline, is_complex, fingerprint) if is_whole else None


def _tidy(coming: list[Path]) -> None:
    """Deletes earlier states of the coming entries, entries long unused, and what killed processes left."""
    names, tracks = {path.name for path in coming}, {path.name.partition("-")[0] for path in coming}
    for path in folder().iterdir():
        with suppress(OSError):  # another process may be tidying too
            age = time.time() - path.stat().st_mtime
            is_stale = path.name.partition("-")[0] in tracks and path.name not in names
            if path.suffix == SUFFIX and (is_stale or age > UNUSED_SECONDS):
                path.unlink()
            elif path.suffix == ".partial" and age > 86400:
                shutil.rmtree(path)
