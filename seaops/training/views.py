"""What a report shows of the test frames themselves. Its cost does not grow with their number."""

import base64
import io
import warnings
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from seaops.training.classifier import Classifier
from seaops.training.dataset import Dataset

MAPPED_FRAMES = 300
MIN_MAPPED_FRAMES = 4
EXAMPLE_CLASSES = 24
EXAMPLES = 3  # of each class
PIXELS = 96  # at most, along each side of an example
RANGE_DB = 50


@dataclass(frozen=True)
class Frame:
    file: str
    start: float
    label: int
    predicted: int
    score: float


@dataclass(frozen=True)
class Views:
    examples: dict[int, list[tuple[Frame, str]]]  # by class: frames, each with its picture as base64 PNG
    points: list[tuple[Frame, float, float]]  # frames, each with its place in the unit square


@torch.no_grad()
def look(classifier: Classifier, dataset: Dataset, indices: np.ndarray, scores: np.ndarray) -> Views:
    """For ascending frame indices and their scores, (len(indices), classes)."""

    def describe(index: int) -> Frame:
        clip, own = dataset.recordings[dataset.recording[index]].clip, scores[np.searchsorted(indices, index)]
        start, label = dataset.times[index, 0], int(dataset.labels[index])
        return Frame(clip.track.path.name, start, label, int(own.argmax()), own.max())

    examples, labels = {}, dataset.labels[indices]
    for label in np.unique(labels)[:EXAMPLE_CLASSES].tolist():
        chosen = dataset.spread(indices[labels == label], EXAMPLES)[:EXAMPLES]
        pictures = map(_picture, classifier.inputs(dataset.frames(chosen)).cpu())
        examples[label] = list(zip(map(describe, chosen), pictures, strict=True))

    mapped = dataset.spread(indices, MAPPED_FRAMES)[: 2 * MAPPED_FRAMES]  # each class adds one at least
    network = classifier.network.eval()
    batches = np.split(mapped, range(classifier.batch_size, len(mapped), classifier.batch_size))
    features = [network.features(classifier.inputs(dataset.frames(batch))).cpu() for batch in batches]  # type: ignore[operator]
    places = _embed(torch.cat(features))
    return Views(examples, [(describe(index), x, y) for index, (x, y) in zip(mapped, places.tolist(), strict=False)])


def _picture(inputs: Tensor) -> str:
    """A spectrum's magnitude, or a series' spectrogram, with frequency rising and time running to the right."""
    from matplotlib.image import imsave

    if inputs.dim() > 1:
        image = _shrunk(inputs.abs().reshape(-1, *inputs.shape[-2:])[0])
    else:
        window = min(2 * PIXELS, len(inputs) // 4)
        spectra = torch.fft.fft(inputs.unfold(0, window, window // 4) * torch.hann_window(window))
        power = _shrunk(spectra[:, : window // 2].abs().square().T)
        image = (10 * (power / power.max()).log10()).clamp_min(-RANGE_DB)
    imsave(file := io.BytesIO(), image.numpy(), origin="lower", format="png")
    return base64.b64encode(file.getvalue()).decode()


def _shrunk(image: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(image[None], (min(image.shape[0], PIXELS), min(image.shape[1], PIXELS)))[0]


def _embed(features: Tensor) -> np.ndarray:
    """t-SNE of (N, features), scaled to the unit square. No points if the frames are too few, or all the same."""
    from sklearn.manifold import TSNE

    rows = (torch.view_as_real(features) if features.is_complex() else features).flatten(1).double().numpy()
    if len(rows) < MIN_MAPPED_FRAMES or not np.isfinite(rows).all() or not np.ptp(rows, axis=0).any():
        return np.empty((0, 2))
    rows -= rows.mean(0)
    # For so few points, the exact method is the quicker.
    tsne = TSNE(perplexity=min(30, (len(rows) - 1) / 3), max_iter=400, init="random", method="exact", random_state=0)
    with warnings.catch_warnings(action="ignore"):
        places = tsne.fit_transform(rows / np.abs(rows).max())
    return (places - places.min(0)) / np.ptp(places, axis=0).clip(1e-30)
