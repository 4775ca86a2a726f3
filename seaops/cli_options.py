"""The command line's choices, and the arguments that several of its commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Field(StrEnum):
    radar = "radar"
    sonar = "sonar"


class Split(StrEnum):
    group = "group"
    frame = "frame"


class Experiment(StrEnum):
    networks = "networks"
    ablation = "ablation"
    gamma = "gamma"
    components = "components"
    noise = "noise"
    transfer = "transfer"


class Format(StrEnum):
    csv = "csv"
    raven = "raven"
    audacity = "audacity"


class Per(StrEnum):
    frame = "frame"
    interval = "interval"
    recording = "recording"


Data = Annotated[Path, Argument(help="Class folders, a CSV manifest, a Raven table, or a folder that holds either.")]
Run = Annotated[Path, Argument(help="A run folder, or its model.safetensors.")]
Device = Annotated[str | None, Option(help="Such as cpu or cuda:1. Default: a GPU where there is one.")]
Seed = Annotated[int, Option(min=0, help="Decides everything that is random.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results that already exist.")]
LabelColumn = Annotated[str | None, Option(help="The table's column that holds the classes.")]
# These are settings of a training.
Model = Annotated[
    str | None,
    Option(
        help="Radar: cv_lagnet (default), or the paper's cv_im_resnet50 and its rivals. "
        "Sonar: ssa_bandnet (default), or the paper's ssa_cacnn."
    ),
]
Width = Annotated[int | None, Option(help="Channels of the first convolution. Default: the model's.")]
Epochs = Annotated[int | None, Option(help="Default: the model's.")]
Splitting = Annotated[Split, Option(help="Hold out whole groups, or random frames, which leaks.")]
Folds = Annotated[int | None, Option(help="Cross-validate, then train the saved model on all data.")]
Rate = Annotated[
    float | None,
    Option(help="Hz that the model works at. Default: the files', for ssa_bandnet at most 16000; 3000 for ssa_cacnn."),
]
BatchSize = Annotated[int | None, Option(help="Default: the model's.")]
LearningRate = Annotated[float | None, Option(help="At the start. Default: the model's.")]
Overlap = Annotated[float | None, Option(help="Share of a frame that the next repeats. Default: 0.5.")]
Window = Annotated[int | None, Option(help="Of the radar STFT (96; more at a high PRF), or the sonar SSA (10).")]
Hop = Annotated[int | None, Option(help="Radar: pulses between STFT windows. Default: a sixth of the default window.")]
Steps = Annotated[int | None, Option(help="Radar: STFT windows in a frame. Default: 64.")]
Scaling = Annotated[str | None, Option(help="Radar: log (default) or plain magnitudes.")]
Length = Annotated[int | None, Option(help="Sonar: samples in a frame. Default: 1.37 s; 4096 for ssa_cacnn.")]
# These choose a series within each file, where no manifest does.
FileRate = Annotated[float | None, Option(help="Hz of files that carry no rate.")]
Channel = Annotated[int | None, Option(help="Sonar: the channel, from 1. Default: 1.")]
Cell = Annotated[int | None, Option(help="Radar: the range cell, from 1. Default: the one that detect ranks first.")]
Variable = Annotated[str | None, Option(help="Radar: the array that holds the echo.")]
Layout = Annotated[str | None, Option(help="Radar: a matrix's axes, pulses-cells or cells-pulses.")]
Polarisation = Annotated[str | None, Option("--polarisation", "--polarization", help="IPIX: HH, HV, VH or VV.")]
IqOrder = Annotated[str | None, Option(help="IPIX files that do not say: like-first or cross-first.")]
