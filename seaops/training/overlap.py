"""Scoring batches side by side, while the next ones are read.

A light network's ops are too short to share among threads, and a thread that waits for its turn spins, on a core that
decoding needs. Whole batches share the cores far better.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import chain, islice

import torch

from seaops.ops.backend import has_kernels, use_reference

MOST_WORKERS = 4  # more would wait for the one thread that reads
KEPT_BYTES = 62 << 20

# Each thread has its own count of torch threads, but setting one also sets the default, which new threads take.
_default_count = threading.Lock()


def overlapped[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], device: torch.device
) -> Iterator[Result]:
    """`map(work, items)`, in order, and never more than a few items ahead."""
    with _default_count:
        threads = torch.get_num_threads()
    items = iter(items)
    yield from map(work, islice(items, 1))  # it may be the only one, so it gets all the threads
    # glibc keeps twice the largest block that was ever freed. Without this one, each batch would take fresh pages.
    torch.empty(KEPT_BYTES // 2, dtype=torch.uint8)
    if not (second := list(islice(items, 1))):
        return
    workers = min(threads, MOST_WORKERS) if device.type == "cpu" else 1
    work, pool = _in_callers_modes(work, device), ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        _share_threads(pool, workers, threads)
        for item in chain(second, items):
            pending.append(pool.submit(work, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)


def _share_threads(pool: ThreadPoolExecutor, workers: int, threads: int) -> None:
    """Starts each worker with its share of `threads`, and leaves those as the default."""
    all_started = threading.Barrier(workers)

    def start(share: int) -> None:
        torch.get_num_threads()  # takes the default now, and not later in place of the share
        torch.set_num_threads(share)
        all_started.wait()

    with _default_count:
        try:
            list(pool.map(start, [threads // workers] * workers))
        except BaseException:
            all_started.abort()
            raise
        finally:
            torch.set_num_threads(threads)


def _in_callers_modes[Item, Result](work: Callable[[Item], Result], device: torch.device) -> Callable[[Item], Result]:
    """Autocast and `use_reference` hold only in the thread that entered them."""
    autocast = device.type, torch.get_autocast_dtype(device.type), torch.is_autocast_enabled(device.type)
    ops = nullcontext if has_kernels(device) else use_reference

    def in_modes(item: Item) -> Result:
        with torch.autocast(*autocast), ops():
            return work(item)

    return in_modes
