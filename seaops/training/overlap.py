"""Scoring batches side by side, while the next ones are read.

A light network's ops are too short to share among threads, and a thread that waits for its turn spins, on a core that
decoding needs. Whole batches share the cores far better.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 4  # more would wait for the one thread that reads
KEPT_BYTES = 62 << 20


def overlapped(work: Callable[[Item], Result], items: Iterable[Item], device: torch.device) -> Iterator[Result]:
    """`map(work, items)`, in order, and never more than a few items ahead."""
    items = iter(items)
    yield from map(work, islice(items, 1))  # it may be the only one, so it gets all the threads
    # glibc keeps twice the largest block that was ever freed. Without this one, each batch would take fresh pages.
    torch.empty(KEPT_BYTES // 2, dtype=torch.uint8)
    threads = torch.get_num_threads()
    workers = min(threads, MOST_WORKERS) if device.type == "cpu" else 1
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown(cancel_futures=True)
        if pending:
            torch.set_num_threads(threads)  # a worker's setting is its own, but also the default of every new thread
