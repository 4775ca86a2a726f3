"""Starting from a trained classifier: its body stays as it is, and a new head learns the new classes."""

import logging
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from seaops.errors import InputError
from seaops.training.classifier import Classifier, load, model_file
from seaops.training.dataset import Dataset
from seaops.training.ledger import LEDGER_FILE, learned_rows, overlap
from seaops.training.tensors import checksum

log = logging.getLogger(__name__)


class Source:
    """The run, or the model file, that a training starts from."""

    def __init__(self, path: Path, field: str) -> None:
        self.path, self.classifier = path, load(path, "cpu")
        if (own := self.classifier.frontend.field) != field:
            raise InputError(f"{path}: holds a {own} model, not a {field} one")
        self.checksum = checksum(self.classifier.network.state_dict())
        ledger = model_file(path).with_name(LEDGER_FILE)
        if not ledger.is_file():
            log.warning("%s is missing, so test frames that the source was trained on cannot be found", ledger)
        self.learned = learned_rows(ledger) if ledger.is_file() else []

    def settings(self, model: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
        """`options`, with the source's where they are None. The preprocessing may change, but not the network."""
        given = {name: value for name, value in options.items() if value is not None}
        network = self.classifier.model_options
        for name, value in ({"model": self.classifier.model} | network).items():
            if (asked := (model or value) if name == "model" else given.get(name, value)) != value:
                raise InputError(f"{self.path}: has {name} {value}, which --from cannot change to {asked}")
        return asdict(self.classifier.frontend) | network | given

    def lend_body(self, classifier: Classifier) -> None:
        network = classifier.network
        head = next(name for name, module in network.named_modules() if module is network.head) + "."
        body = {name: each for name, each in self.classifier.network.state_dict().items() if not name.startswith(head)}
        network.load_state_dict(network.state_dict() | body)
        classifier.freeze_body()

    def leak(self, dataset: Dataset, tested: np.ndarray) -> str | None:
        count = overlap(self.learned, dataset)[tested].sum()
        return f"{count} test frames share samples with frames that the source run learned from" if count else None
