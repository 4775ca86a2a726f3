"""CSV manifests: a row for each recording, or for each stretch of one."""

import logging
import math
import os
from dataclasses import fields, replace
from pathlib import Path

from seaops.errors import InputError
from seaops.tracks import CHOICES, Clip, Track
from seaops.training.table import INDEX, NAME, RATE, SECONDS, TEXT, Parser, Paths, Table

log = logging.getLogger(__name__)

MANIFEST = "manifest.csv"
SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val"}
SPLITS |= {"test": "test", "testing": "test"}


def _one_of(choices: tuple[str, ...]) -> Parser:
    return lambda text: choices[choices.index(text.lower())], " or ".join(choices)


_COLUMNS: dict[str, Parser] = {
    "path": TEXT,
    "label": NAME,
    "group": NAME,
    "split": (lambda text: SPLITS[text.lower()], "train, val or test"),
    "start": SECONDS,
    "end": SECONDS,
    "channel": INDEX,
    "cell": INDEX,
    "rate": RATE,
    "variable": TEXT,
    **{column: _one_of(choices) for column, choices in CHOICES.items()},
}
_SYNONYMS = {"polarization": "polarisation", "start (s)": "start", "end (s)": "end", "rate (hz)": "rate"}


def read_manifest(table: Table, label_column: str | None) -> list[Clip]:
    """The rows' clips. Without `label_column`, they need no label."""
    path, header = table.path, [_SYNONYMS.get(column, column) for column in table.header]
    if label_column and label_column not in header:
        raise InputError(
            f"{path}: has no {label_column} column, only {', '.join(filter(None, header))}; "
            "name the one with the classes with --label-column"
        )
    columns = table.with_labels(_COLUMNS, label_column or "label")
    if unknown := [column for column in header if column and column not in columns]:
        log.warning("%s: ignoring the columns %s", path, ", ".join(unknown))
    rows = replace(table, header=header).parse(columns)
    if not rows:
        raise InputError(f"{path}: lists no recordings")

    needed = ["path"]
    if label_column:  # A blank group could mean "its own" or "as above", and a wrong guess would leak.
        needed += [label_column, *(column for column in ("group", "split") if any(column in r for r in rows.values()))]
    clips, paths = [], Paths(path)
    for line, row in rows.items():
        for column in needed:
            if column not in row:
                raise InputError(f"{path}, line {line}: the {column} is empty")
        if row.get("end", math.inf) <= row.get("start", 0):
            raise InputError(f"{path}, line {line}: the end must come after the start")
        file = paths.find(row.pop("path"))
        track = Track(file, **{each.name: row[each.name] for each in fields(Track) if each.name in row})
        group = row.get("group") or Path(os.path.relpath(file, path.parent)).as_posix()
        label = row.get(label_column or "label", "")
        clips.append(Clip(track, label, group, row.get("split"), row.get("start"), row.get("end"), "group" not in row))
    return clips
