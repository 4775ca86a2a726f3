"""A trained network with its classes and preprocessing: all that `model.safetensors` holds."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seaops import models
from seaops.errors import InputError
from seaops.frontend import Frontend
from seaops.resample import Timeline, resample
from seaops.tracks import Clip, Stream, Track, rechunk
from seaops.training.files import PathLike
from seaops.training.overlap import overlapped
from seaops.training.predictions import Predictions
from seaops.training.recipes import FRONTENDS
from seaops.training.team import ALONE, Team
from seaops.training.tensors import load_tensors, save_tensors

REMEMBERED = ("channel", "polarisation")  # of a file, prediction reads those that training did
MODEL_FILE = "model.safetensors"
BATCH_FRAMES, BATCH_SAMPLES = 64, 1 << 22  # the most that are scored at once
MAX_WIDTH = 256  # the radar network then has 0.75 G parameters


class Classifier:
    def __init__(
        self,
        model: str,
        model_options: dict[str, Any],
        classes: Sequence[str],
        frontend: Frontend,
        device: torch.device,
        seed: int = 0,
        selection: Mapping[str, Any] | None = None,
    ) -> None:
        """Starts untrained, with weights drawn from `seed`. Torch's own random state is left as it was.

        `selection` records the fields of `Track` that were given for the training files.
        """
        check_size(model_options, frontend)
        self.model, self.model_options, self.classes = model, model_options, list(classes)
        self.frontend, self.device, self.selection = frontend, device, dict(selection or {})
        self._is_body_frozen = False
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.network = models.create(model, len(classes), **model_options).to(device)

    def save(self, path: Path) -> None:
        description = {
            "field": self.frontend.field,
            "model": self.model,
            "model_options": self.model_options,
            "classes": self.classes,
            "preprocessing": asdict(self.frontend),
            "selection": self.selection,
        }
        save_tensors(path, self.network.state_dict(), description)

    def freeze_body(self) -> None:
        """From now on only the head learns: the other layers keep their weights, and their norms' statistics."""
        self._is_body_frozen = True
        self.network.requires_grad_(False)
        self._head().requires_grad_(True)

    def set_training(self) -> None:
        self.network.train(not self._is_body_frozen)
        self.network.training = self._head().train().training

    def _head(self) -> nn.Module:
        return self.network.get_submodule("head")

    @property
    def batch_size(self) -> int:
        return min(BATCH_FRAMES, BATCH_SAMPLES // self.frontend.frame_length)

    def to_device(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        # From pinned memory the copy does not wait for the GPU's earlier work.
        is_cuda = self.device.type == "cuda"
        return (tensor.contiguous().pin_memory() if is_cuda else tensor).to(self.device, non_blocking=is_cuda)

    def inputs(self, frames: np.ndarray) -> Tensor:
        return self.frontend.features(self.to_device(frames))

    @torch.no_grad()
    def _batch_logits(self, frames: np.ndarray) -> Tensor:
        if self.network.training:
            self.network.eval()
        return self.network(self.inputs(frames)).float()  # under autocast, it may be half

    def logits(self, frames: Callable[[np.ndarray], np.ndarray], indices: np.ndarray, team: Team = ALONE) -> Tensor:
        """(len(indices), classes) on the CPU. `frames` fetches the samples of one batch of indices.

        Each process of the team takes a share, so every frame is scored once, and all get the whole result.
        """
        own, size = team.share(indices), self.batch_size
        logits = torch.empty(len(own), len(self.classes), device=self.device)
        for first in range(0, len(own), size):
            logits[first : first + size] = self._batch_logits(frames(own[first : first + size]))
        return torch.cat(team.gather(logits.cpu()))

    def predict(self, source: PathLike | np.ndarray | Tensor, **selection: Any) -> Predictions:
        """Classifies every frame of a file or of an array of samples.

        `rate` is the input's rate in Hz, where it carries none. `channel`, `cell` (both from 1), `variable`,
        `polarisation`, `layout` and `iq_order` choose among several series.
        """
        if isinstance(source, str | os.PathLike):
            _, [outcome] = self.predict_clips([Clip(Track(Path(source), **selection))])
        else:
            array = source.numpy(force=True) if isinstance(source, Tensor) else np.asarray(source)
            track = Track(Path("array"), **selection)
            _, [outcome] = self._predict(self.frontend.open_array(array, track), [Clip(track)], None)
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def predict_clips(
        self, clips: Sequence[Clip], on_block: Callable[[np.ndarray], None] | None = None
    ) -> tuple[Timeline, list[Predictions | InputError]]:
        """For clips of one track, read once and in constant memory: the predictions of each, or why it has none.

        `on_block` sees the whole track at the model's rate.
        """
        track = clips[0].track.filled({name: self.selection.get(name) for name in REMEMBERED})
        return self._predict(self.frontend.open(track), clips, on_block)

    def _predict(
        self, stream: Stream, clips: Sequence[Clip], on_block: Callable[[np.ndarray], None] | None
    ) -> tuple[Timeline, list[Predictions | InputError]]:
        frontend, timeline = self.frontend, self.frontend.timeline(stream, clips[0].track.path)

        def blocks() -> Iterator[np.ndarray]:
            for block in rechunk(resample(stream, timeline), self.batch_size * frontend.stride):
                if on_block:
                    on_block(block)
                yield block

        def score(batch: tuple[int, np.ndarray]) -> tuple[int, bytes]:
            index, frames = batch
            return index, self._batch_logits(frames).cpu().softmax(1).numpy().tobytes()

        scored = [bytearray() for _ in clips]  # many small arrays would fragment the heap between the large ones
        for index, raw in overlapped(score, frontend.stream_frames(blocks(), timeline, clips), self.device):
            scored[index] += raw

        outcomes: list[Predictions | InputError] = []
        for clip, own in zip(clips, scored, strict=True):
            try:
                if not len((framed := frontend.cut(timeline, clip)).offsets):
                    raise InputError(f"{clip}: {frontend.too_short(framed)}")
            except InputError as error:
                outcomes.append(error)
                continue
            scores = np.full((len(framed.offsets), len(self.classes)), np.nan, np.float32)
            scores[framed.usable] = np.frombuffer(own, np.float32).reshape(-1, len(self.classes))
            outcomes.append(Predictions(self.classes, framed.times, scores, timeline.cell))
        return timeline, outcomes


def check_size(model_options: Mapping[str, Any], frontend: Frontend) -> None:
    """Refuses a network that no memory would hold, before any is taken."""
    for name, most in ("width", MAX_WIDTH), ("rank", MAX_WIDTH), ("window", frontend.frame_length):
        if model_options.get(name, 0) > most:
            raise InputError(f"the {name} may be at most {most}, not {model_options[name]}")


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, or a GPU where there is one."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        (probe := torch.zeros(1, device=name)).item()  # meta has tensors, but no values
        return probe.device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"cannot use device {name!r}: {str(error).splitlines()[0]}") from error


def model_file(run: PathLike) -> Path:
    return Path(run, MODEL_FILE) if Path(run).is_dir() else Path(run)


def load(run: PathLike, device: str | torch.device | None = None) -> Classifier:
    """The classifier in a run folder, or in a model file."""
    path, device = model_file(run), choose_device(device)
    weights, description = load_tensors(path)
    try:
        frontend = FRONTENDS[description["field"]](**description["preprocessing"])
        model, options, classes = description["model"], description["model_options"], description["classes"]
        classifier = Classifier(model, options, classes, frontend, device, selection=description.get("selection"))
        classifier.network.load_state_dict(weights)
    except (KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        cause = f": {error}" if isinstance(error, InputError) else ""
        raise InputError(f"{path}: does not hold a model that this seaops knows{cause}") from error
    classifier.network.eval()
    return classifier
