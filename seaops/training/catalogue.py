"""Finding the clips that a path stands for: a table of labels, class folders, or a data set as downloaded."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from seaops.errors import InputError
from seaops.frontend import Frontend
from seaops.sonar import shipsear
from seaops.tracks import Clip, Track
from seaops.training import raven
from seaops.training.manifest import MANIFEST, SPLITS, read_manifest
from seaops.training.table import name, read_table, spellings

log = logging.getLogger(__name__)

TABLE_SUFFIXES = ".csv", ".tsv", ".txt"
_DEEPSHIP_PASSAGE = re.compile(r"\d{8}\w*-\d+")  # <date>-<id>


def find_clips(data: Path, frontend: Frontend, label_column: str | None = None) -> list[Clip]:
    """The labelled clips of a manifest, a Raven table or a folder."""
    label_column = label_column and name(label_column).lower()
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if not data.is_dir():
        if frontend.is_recording(data) and data.suffix.lower() not in TABLE_SUFFIXES:
            raise InputError(f"{data}: is one recording; give a folder of class folders, a manifest or a Raven table")
        clips = _read_labels(data, frontend, label_column, labelled=True)
    elif manifest := _manifest_in(data):
        clips = _read_labels(manifest, frontend, label_column, labelled=True)
    else:
        return _read_folder(data, frontend, label_column)
    return _one_spelling(clips, data)


def find_inputs(path: Path, frontend: Frontend) -> list[Clip]:
    """A recording, the rows of a table, or a folder's recordings, as its manifest lists those that it does."""
    if not path.is_dir():
        is_table = path.suffix.lower() in TABLE_SUFFIXES and not frontend.is_recording(path)
        return _read_labels(path, frontend, None, labelled=False) if is_table else [Clip(Track(path))]
    clips = _read_labels(manifest, frontend, None, labelled=False) if (manifest := _manifest_in(path)) else []
    listed = {file.resolve() for clip in clips for file in frontend.files(clip.track.path)}
    files = [file for file in sorted(_walk(path)) if frontend.is_recording(file) and file != manifest]
    clips += [Clip(Track(file)) for file in files if file.resolve() not in listed]
    if not clips:
        raise InputError(f"{path}: holds no {', '.join(frontend.suffixes)} files")
    return clips


def _manifest_in(folder: Path) -> Path | None:
    return next((path for path in sorted(folder.iterdir(), reverse=True) if path.name.lower() == MANIFEST), None)


def _walk(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file at any depth, without the hidden ones that macOS and notebooks leave, and without following loops."""
    if (real := folder.resolve()) in ancestors:
        return
    for path in folder.iterdir():
        if not path.name.startswith((".", "__MACOSX")):
            yield from _walk(path, ancestors | {real}) if path.is_dir() else [path]


def _read_labels(path: Path, frontend: Frontend, label_column: str | None, labelled: bool) -> list[Clip]:
    table = read_table(path, lambda header: "path" in header or {raven.BEGIN, raven.END} <= header)
    if table is None:
        raise InputError(
            f"{path}: has no header row with the columns path and label, nor with Raven's Begin Time (s) and "
            "End Time (s)"
        )
    if "path" in table.header:
        return read_manifest(table, (label_column or "label") if labelled else None)
    return raven.read_selections(table, frontend, label_column, labelled)


def _one_spelling(clips: list[Clip], source: Path) -> list[Clip]:
    if not clips:
        raise InputError(f"{source}: has no labelled selections")
    labels, groups = spellings(clip.label for clip in clips), spellings(clip.group for clip in clips)
    for written, taken in labels.items():
        if written != taken:
            log.warning("%s: the label %r is taken to be %r", source, written, taken)
    return [replace(clip, label=labels[clip.label], group=groups[clip.group]) for clip in clips]


def _is_predicted(table: Path) -> bool:
    """A model's own output, saved among the recordings, must not become their labels unasked."""
    if is_predicted := read_table(table, lambda header: {raven.BEGIN, "label", "score"} <= header) is not None:
        log.warning("%s: skipped, as it holds predictions; --label-column label takes them as labels", table)
    return is_predicted


def _read_folder(root: Path, frontend: Frontend, label_column: str | None) -> list[Clip]:
    files = sorted(_walk(root))
    tables = [path for path in files if path.name.lower().endswith(raven.SUFFIX)]
    if tables := tables if label_column else [path for path in tables if not _is_predicted(path)]:
        log.info("%s: taking the labels from its %d Raven tables", root, len(tables))
        clips = [clip for table in tables for clip in _read_labels(table, frontend, label_column, labelled=True)]
        clips = [replace(clip, group=Path(os.path.relpath(clip.track.path, root)).as_posix()) for clip in clips]
        return _one_spelling(list(dict.fromkeys(clips)), root)

    recordings = [path for path in files if frontend.is_recording(path)]
    numbers = shipsear.ids(recordings) if frontend.field == "sonar" else None
    if numbers and len({path.parent for path in recordings}) == 1:
        log.info("%s: taken to be ShipsEar, whose ids give the classes A to E", root)
        return [
            Clip(Track(path), shipsear.CLASS_OF[number], f"id {number}")
            for path, number in zip(recordings, numbers, strict=True)
        ]

    clips = []
    for path in recordings:
        parts = path.relative_to(root).parts
        if len(parts) == 1:
            log.warning("%s: skipped, as it is in no class folder", path)
        else:
            in_passage = len(parts) == 3 and _DEEPSHIP_PASSAGE.fullmatch(parts[1])
            group = "/".join(parts[:2] if in_passage else parts)
            clips.append(Clip(Track(path), name(parts[0]), group, group_is_path=not in_passage))
    if not clips:
        raise InputError(f"{root}: has no {MANIFEST}, and no class folders with {', '.join(frontend.suffixes)} files")
    if all(clip.label.lower() in SPLITS for clip in clips):
        raise InputError(
            f"{root}: its folders name splits, not classes; list the files in a {MANIFEST} "
            "with the columns path, label and split"
        )
    return clips
