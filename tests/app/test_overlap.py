from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest
import torch

from seaops import use_reference
from seaops.ops.backend import has_kernels
from seaops.training.overlap import MOST_WORKERS, overlapped

CPU = torch.device("cpu")


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("items", [0, 1, 2, 20])
def test_results_keep_their_order_and_torch_its_threads(four_threads, items):
    results = list(overlapped(lambda item: (item, torch.get_num_threads()), range(items), CPU))
    assert results == [(item, 1 if item else 4) for item in range(items)]
    with ThreadPoolExecutor(1) as new_thread:
        assert torch.get_num_threads() == new_thread.submit(torch.get_num_threads).result() == 4


def test_it_reads_only_a_little_ahead(four_threads):
    endless = count()
    assert list(islice(overlapped(abs, endless, CPU), 3)) == [0, 1, 2]
    assert next(endless) <= 3 + MOST_WORKERS


def test_a_workers_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(overlapped(lambda item: 1 / item, [2, 1, 0, 1], CPU))


def test_a_thread_that_starts_meanwhile_gets_all_threads(four_threads):
    results = overlapped(abs, range(20), CPU)
    assert list(islice(results, 10)) == list(range(10))
    with ThreadPoolExecutor(1) as new_thread:
        assert new_thread.submit(torch.get_num_threads).result() == 4


def test_workers_keep_the_callers_modes():
    def modes(_):
        return (torch.ones(1, 1) @ torch.ones(1, 1)).dtype, has_kernels(CPU)

    assert set(overlapped(modes, range(3), CPU)) == {modes(0)}
    with torch.autocast("cpu", torch.float16), use_reference():
        assert set(overlapped(modes, range(3), CPU)) == {(torch.float16, False)}
