"""The processes that train one model together, as torchrun starts them. A lone process is a team of one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from seaops.errors import InputError, ReportedElsewhere, describe

PATIENCE = timedelta(hours=6)  # the others wait while one process prepares the data


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    local_rank: int = 0  # among the processes of one machine

    def share(self, rows: np.ndarray) -> np.ndarray:
        """This process's rows. The shares are in order of rank, and hold each row once."""
        return np.array_split(rows, self.size)[self.rank]

    def gather[Value](self, value: Value) -> list[Value]:
        """Every process's value."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def sum(self, tensor: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def each[Value](self, job: Callable[[], Value]) -> Value:
        """Does `job` here. If it meets bad input in any process, all raise that error, and none is left waiting."""
        if self.size == 1:
            return job()
        results, problem = [], None
        try:
            results.append(job())
        except (InputError, OSError) as error:
            problem = describe(error)
        if problem := next(filter(None, self.gather(problem)), None):
            raise InputError(problem)
        return results[0]

    def lead[Value](self, job: Callable[[], Value]) -> Value:
        """Does `job` in the first process alone, the only one to touch the run folder, and gives all its result."""
        results = self.each(lambda: [job() if self.rank == 0 else None])
        if self.size > 1:
            dist.broadcast_object_list(results)
        return results[0]  # type: ignore[return-value]

    def in_turn[Value](self, job: Callable[[], Value]) -> Value:
        """Does `job` in one process of each machine, which fills that machine's cache, and then in the others."""
        first = self.each(lambda: [job()] if self.local_rank == 0 else [])
        return self.each(lambda: first[0] if first else job())


ALONE = Team()


def own_device(name: str | torch.device | None) -> str | torch.device | None:
    """Under torchrun, each process of a machine takes its own GPU."""
    wants_gpu = torch.cuda.is_available() if name is None else str(name) == "cuda"
    return f"cuda:{os.environ['LOCAL_RANK']}" if wants_gpu and "LOCAL_RANK" in os.environ else name


@contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    """Joins the process group that torchrun describes, or that the caller has already set up."""
    is_set_up = dist.is_available() and dist.is_initialized()
    if not is_set_up and int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ALONE
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if not is_set_up:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    team = Team(dist.get_rank(), dist.get_world_size(), int(os.environ.get("LOCAL_RANK", 0)))
    # Not after an error of this process alone, such as a lack of memory: NCCL could wait for the others, and hide it.
    leave = (lambda: None) if is_set_up else dist.destroy_process_group
    try:
        yield team
    except InputError as error:
        leave()
        if team.local_rank:
            raise ReportedElsewhere(*error.args) from error
        raise
    leave()
