"""The command line. Each command imports what it needs, so that `--help` does not wait for torch."""

import atexit
import gc
import io
import logging
import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from seaops import cli_options as opt
from seaops.errors import InputError, ReportedElsewhere, describe

app = typer.Typer(
    help="Classify targets at sea from radar echoes and sonar recordings.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _is_leader() -> bool:
    """Of the processes that torchrun starts, one speaks for all."""
    return os.environ.get("RANK", "0") == "0"


@app.command()
def demo(seed: opt.Seed = 0, device: opt.Device = None) -> None:
    """Train both classifiers on simulated recordings.

    The recordings and the two run folders go in a new folder, seaops-demo.
    """
    from seaops.training.demo import demo

    demo(seed, device)


@app.command()
def simulate(
    field: opt.Field,
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    recordings: Annotated[int, Option(min=1, help="Of each class.")] = 30,
    seconds: Annotated[float, Option(help="Of each recording.")] = 6,
    seed: opt.Seed = 0,
) -> None:
    """Write simulated recordings as class folders."""
    from seaops.training.simulate import simulate

    simulate(field.value, folder, recordings, seconds, seed)


@app.command()
def train(
    field: opt.Field,
    data: opt.Data,
    out: Annotated[Path | None, Option(help="The run folder. Default: runs/FIELD-DATA.")] = None,
    model: opt.Model = None,
    source: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Keep this run's body, frozen, and train only a new head.")
    ] = None,
    width: opt.Width = None,
    epochs: opt.Epochs = None,
    split: opt.Splitting = opt.Split.group,
    folds: opt.Folds = None,
    rate: opt.Rate = None,
    seed: opt.Seed = 0,
    resume: Annotated[bool, Option("--resume", help="Go on from the run's checkpoint.")] = False,
    overwrite: opt.Overwrite = False,
    device: opt.Device = None,
    batch_size: opt.BatchSize = None,
    learning_rate: opt.LearningRate = None,
    gamma: Annotated[
        float | None, Option(help="Of the focal loss. Default: 1 for the radar paper's networks, else 0.")
    ] = None,
    overlap: opt.Overlap = None,
    window: opt.Window = None,
    hop: opt.Hop = None,
    steps: opt.Steps = None,
    scaling: opt.Scaling = None,
    length: opt.Length = None,
    rank: Annotated[int | None, Option(help="Sonar: SSA components to keep, or 0. Default: 3.")] = None,
    snr: Annotated[float | None, Option(help="Add white noise to every recording, at this SNR in dB.")] = None,
    label_column: opt.LabelColumn = None,
    file_rate: opt.FileRate = None,
    channel: opt.Channel = None,
    cell: opt.Cell = None,
    variable: opt.Variable = None,
    layout: opt.Layout = None,
    polarisation: opt.Polarisation = None,
    iq_order: opt.IqOrder = None,
) -> None:
    """Train a classifier and score it on held-out data."""
    arguments: dict[str, Any] = locals() | {"field": field.value, "split": split.value}
    arguments["out"] = out or Path("runs", f"{field}-{data.resolve().stem}")
    from seaops.training.results import print_summary
    from seaops.training.train import train

    try:
        metrics = train(**arguments)
    except KeyboardInterrupt:
        logging.getLogger("seaops").info("Stopped. To go on, repeat the command with --resume and without --overwrite.")
        raise
    if _is_leader():
        print_summary(metrics)
        print(f"Run folder: {arguments['out']}")


@app.command()
def experiment(
    name: opt.Experiment,
    data: opt.Data,
    out: Annotated[
        Path | None, Option(help="The folder for the table, plot and runs. Default: runs/NAME-DATA.")
    ] = None,
    seeds: Annotated[int, Option(min=1, help="How often to train each variant.")] = 3,
    source: Annotated[
        Path | None,
        Option("--from", help="For transfer: a run, or data to train one on. Default: simulated ships."),
    ] = None,
    width: opt.Width = None,
    epochs: opt.Epochs = None,
    split: opt.Splitting = opt.Split.group,
    folds: opt.Folds = None,
    rate: opt.Rate = None,
    overwrite: Annotated[
        bool, Option("--overwrite/--resume", help="Train again the runs that the folder holds, or go on from them.")
    ] = False,
    device: opt.Device = None,
    batch_size: opt.BatchSize = None,
    learning_rate: opt.LearningRate = None,
    overlap: opt.Overlap = None,
    window: opt.Window = None,
    hop: opt.Hop = None,
    steps: opt.Steps = None,
    scaling: opt.Scaling = None,
    length: opt.Length = None,
    label_column: opt.LabelColumn = None,
    file_rate: opt.FileRate = None,
    channel: opt.Channel = None,
    cell: opt.Cell = None,
    variable: opt.Variable = None,
    layout: opt.Layout = None,
    polarisation: opt.Polarisation = None,
    iq_order: opt.IqOrder = None,
) -> None:
    """Repeat an experiment of the papers, over several seeds.

    \b
    networks    radar: seven architectures, each real and complex
    ablation    radar: SPP, MBRF and the 1x1 head, one at a time
    gamma       radar: the focal loss's gamma, from 0.5 to 3
    components  sonar: 2 to 10 SSA components, and none
    noise       sonar: white noise added, at -20 to +10 dB
    transfer    sonar: new classes on a frozen body
    """
    arguments: dict[str, Any] = locals() | {"name": name.value, "split": split.value}
    arguments["out"] = folder = out or Path("runs", f"{name}-{data.resolve().stem}")
    from seaops.experiments.experiment import experiment
    from seaops.experiments.summary import print_table

    try:
        print_table(experiment(**arguments))
    except KeyboardInterrupt:
        logging.getLogger("seaops").info("Stopped. To go on, repeat the command without --overwrite.")
        raise
    print(f"Table: {folder / f'{name}.csv'}\nPlot: {folder / f'{name}.png'}")


@app.command()
def evaluate(
    run: opt.Run,
    data: opt.Data,
    out: Annotated[Path | None, Option(help="A folder for metrics.json, predictions.csv and report.html.")] = None,
    all_frames: Annotated[bool, Option("--all-frames", help="Score frames that the run learned from, too.")] = False,
    overwrite: opt.Overwrite = False,
    device: opt.Device = None,
    label_column: opt.LabelColumn = None,
    file_rate: opt.FileRate = None,
    channel: opt.Channel = None,
    cell: opt.Cell = None,
    variable: opt.Variable = None,
    layout: opt.Layout = None,
    polarisation: opt.Polarisation = None,
    iq_order: opt.IqOrder = None,
) -> None:
    """Score a classifier on data that it did not learn from."""
    arguments: dict[str, Any] = dict(locals())
    from seaops.training.evaluate import evaluate
    from seaops.training.results import print_summary

    print_summary(evaluate(**arguments))


@app.command()
def predict(
    run: opt.Run,
    inputs: Annotated[list[Path], Argument(metavar="FILE_OR_DIR...", help="Recordings, folders or manifests.")],
    out: Annotated[
        Path | None, Option(help="A file, or for several recordings' Audacity labels a folder. Default: print.")
    ] = None,
    form: Annotated[opt.Format | None, Option("--format", help="Default: csv; raven for *.selections.txt.")] = None,
    per: Annotated[opt.Per | None, Option(help="What a row is. Default: frame in CSV, otherwise interval.")] = None,
    smooth: Annotated[
        int | None, Option(min=1, help="An odd number of frames to average. Default: 5 for intervals, 1 for frames.")
    ] = None,
    threshold: Annotated[float, Option(help="The least score that gets a label.")] = 0,
    plot: Annotated[
        Path | None, Option(help="Draw the spectrogram and the labels: a .png or .svg file, or a folder.")
    ] = None,
    overwrite: opt.Overwrite = False,
    device: opt.Device = None,
    file_rate: opt.FileRate = None,
    channel: opt.Channel = None,
    cell: opt.Cell = None,
    variable: opt.Variable = None,
    layout: opt.Layout = None,
    polarisation: opt.Polarisation = None,
    iq_order: opt.IqOrder = None,
) -> None:
    """Label recordings by frame, by interval or as a whole."""
    options = dict(locals())
    from seaops.tracks import take_selection
    from seaops.training.classifier import load
    from seaops.training.predict import Output, predict_files

    output = Output(out, form, per, smooth, threshold, plot, overwrite)
    if predict_files(load(run, device), inputs, output, take_selection(options)):
        raise typer.Exit(1)


@app.command()
def detect(
    file: Annotated[Path, Argument(help="A radar recording.")],
    plot: Annotated[Path | None, Option(help="Draw the range-Doppler picture: a .png or .svg file.")] = None,
    overwrite: opt.Overwrite = False,
    file_rate: opt.FileRate = None,
    variable: opt.Variable = None,
    layout: opt.Layout = None,
    polarisation: opt.Polarisation = None,
    iq_order: opt.IqOrder = None,
) -> None:
    """Rank the range cells of a radar recording, as CSV.

    The cell likeliest to hold a target comes first. Cells count from 1.
    """
    options = dict(locals())
    from seaops.tracks import take_selection
    from seaops.training.detect import detect, write_detection

    write_detection(sys.stdout, detect(file, plot=plot, overwrite=overwrite, **take_selection(options)))


@app.command()
def export(
    run: opt.Run,
    out: Annotated[Path | None, Option(help="The ONNX file. Default: model.onnx in the run folder.")] = None,
    overwrite: opt.Overwrite = False,
) -> None:
    """Write a classifier as ONNX, to run where seaops is not installed."""
    from seaops.training.export import export

    print(export(run, out, overwrite=overwrite))


@app.command()
def info() -> None:
    """Show the versions, devices and kernels in use."""
    from seaops import diagnostics

    print(diagnostics.info())


@app.command()
def check(device: opt.Device = None) -> None:
    """Compare each compiled kernel with its PyTorch reference."""
    from seaops import diagnostics

    if not diagnostics.check(device):
        raise typer.Exit(1)


class _Messages(logging.Handler):
    """Looks standard error up for each message, since a progress bar redirects it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        kind = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        print(kind + " ".join(record.getMessage().splitlines()), file=sys.stderr)


def _skip_last_collection() -> None:
    """Python ends by searching all of torch for cycles, which takes 0.3 s."""
    if "triton" not in sys.modules:  # torch's optimisers load it, and it reports all that is not collected as leaks
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    log, handler = logging.getLogger("seaops"), _Messages()
    log.setLevel(logging.INFO if _is_leader() else logging.ERROR)
    log.addHandler(handler)
    try:
        app(arguments, prog_name="seaops")
    except ReportedElsewhere:
        sys.exit(1)
    except (InputError, OSError) as error:
        log.error("%s", describe(error))
        sys.exit(1)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search("out of memory|can't allocate memory", str(error)):
            raise
        log.error("out of memory; to train, try a smaller --batch-size or --width")
        sys.exit(1)
    finally:
        log.removeHandler(handler)
