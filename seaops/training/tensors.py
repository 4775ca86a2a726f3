"""Tensors with a JSON description in one safetensors file: the form of models and checkpoints."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from seaops.errors import InputError, check_file
from seaops.training.files import replacing

FORMAT = 1


def save_tensors(path: Path, tensors: Mapping[str, Tensor], description: Mapping[str, Any]) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    metadata = {"seaops": json.dumps({"format": FORMAT, **description, "crc32": checksum(tensors)})}
    with replacing(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode  # safetensors makes its files private, whatever the umask
        try:
            save_file(tensors, partial, metadata)
        except SafetensorError as error:
            raise OSError(f"{path}: cannot be written: {error}") from error
        partial.chmod(mode)


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    check_file(path)
    try:
        with safe_open(path, "pt") as file:
            description = json.loads(file.metadata()["seaops"])
            version = description["format"]
            # Copies, since the file is mapped and may be replaced while they are in use.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged or was not written by seaops") from error
    if version != FORMAT:
        raise InputError(f"{path}: has format {version}, and this seaops reads format {FORMAT}; upgrade seaops")
    if description.get("crc32") != checksum(tensors):
        raise InputError(f"{path}: is damaged: its weights are not those that were saved")
    return tensors, description


def checksum(tensors: Mapping[str, Tensor]) -> int:
    crc = 0
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, crc)
    return crc
