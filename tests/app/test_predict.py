import csv
import io
import itertools
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from matplotlib.image import imread
from scipy.io import wavfile

import seaops
from seaops.sonar.frontend import SonarFrontend
from seaops.training import pictures
from seaops.training.catalogue import find_clips
from seaops.training.classifier import Classifier
from seaops.training.files import as_text
from seaops.training.predictions import Predictions
from tests.app.helpers import TINY, rows

pytestmark = pytest.mark.usefixtures("several_threads")


def frames(*scores):
    """Of 2 s, one a second; each score is that of class a."""
    first = np.array(scores)
    return Predictions(["a", "b"], np.add.outer(np.arange(len(first)), [0.0, 2.0]), np.c_[first, 1 - first])


def listed(predictions):
    return [(*times, label) for times, label in zip(predictions.times.tolist(), predictions.labels, strict=True)]


def test_intervals_merge_smooth_and_threshold():
    blip = frames(0.9, 0.9, 0.3, 0.9, 0.9, 0.1, 0.1, 0.1)
    assert listed(blip.intervals(1)) == [(0, 2.5, "a"), (2.5, 3.5, "b"), (3.5, 5.5, "a"), (5.5, 9, "b")]
    assert listed(blip.intervals(3)) == [(0, 5.5, "a"), (5.5, 9, "b")]
    assert listed(blip.intervals(3, threshold=0.8)) == [(0, 1.5, "a"), (6.5, 9, "b")]
    np.testing.assert_allclose(blip.intervals(1).scores[:, 0], [0.9, 0.3, 0.9, 0.1])
    assert listed(blip.whole()) == [(0, 9, "a")]
    assert replace(blip, threshold=0.6).label == ""


def test_smoothing_gives_silence_no_label():
    gap = frames(0.9, 0.7, np.nan, 0.8)
    assert listed(gap.intervals(99)) == [(0, 2.5, "a"), (3.5, 5, "a")]
    np.testing.assert_allclose(gap.smoothed(3).scores[:, 0], [0.8, 0.8, np.nan, 0.8])
    assert (listed(frames(np.nan).intervals()), frames(np.nan).label) == ([], "")


@pytest.fixture
def folder(ships, tmp_path):
    """a/1.wav is 3 s with silence in its second; b/1.wav is 1 s at a rate below the model's."""
    rate, samples = wavfile.read(ships / "ferry/simulated-001.wav")
    for name in "ab":
        (tmp_path / "data" / name).mkdir(parents=True)
    wavfile.write(tmp_path / "data/a/1.wav", rate, np.r_[samples, 0 * samples, samples])
    wavfile.write(tmp_path / "data/b/1.wav", 2000, samples[:2000])
    return tmp_path / "data"


def test_one_label_a_recording(cli, sonar_run, folder):
    status, out, _ = cli("predict", sonar_run, folder, "--per=recording")
    classifier = seaops.load(sonar_run)
    assert status == 0
    assert [row["label"] for row in rows(out)] == [classifier.predict(folder / name / "1.wav").label for name in "ab"]


def test_raven_times_run_on_and_the_table_reads_back(cli, sonar_run, folder):
    intervals = rows(cli("predict", sonar_run, folder, "--per=interval")[1])
    assert not any(float(row["start"]) < 1.8 and float(row["end"]) > 1.2 for row in intervals)
    table = folder.parent / "all.selections.txt"
    assert cli("predict", sonar_run, folder, "--out", table)[0] == 0
    selections = list(csv.DictReader(io.StringIO(table.read_text()), delimiter="\t"))
    assert [float(selections[-1][name]) for name in ("Selection", "High Freq (Hz)")] == [len(intervals), 1000]
    assert float(selections[-1]["Begin Time (s)"]) == pytest.approx(3 + float(intervals[-1]["start"]))
    for clip, row in zip(find_clips(table, SonarFrontend()), intervals, strict=True):
        assert (str(clip.track.path), clip.label) == (row["path"], row["label"])
        assert (clip.start, clip.end) == pytest.approx((float(row["start"]), float(row["end"])), abs=1e-5)
    shutil.copy(table, folder)
    assert [clip.label for clip in find_clips(folder, SonarFrontend())] == ["a", "b"]
    assert "exists; choose another name or --overwrite" in cli("predict", sonar_run, folder, "--out", table)[2]


def test_audacity_labels_and_pictures_for_each_recording(cli, sonar_run, folder):
    out = folder.parent / "out"
    shutil.move(folder / "b/1.wav", folder / "b/$\\x$.wav")
    assert cli("predict", sonar_run, folder, "--format=audacity", "--out", out, "--plot", out)[0] == 0
    intervals = rows(cli("predict", sonar_run, folder / "a/1.wav", "--per=interval")[1])
    expected = "".join(f"{float(row['start']):.6f}\t{float(row['end']):.6f}\t{row['label']}\n" for row in intervals)
    assert (out / "a/1.labels.txt").read_text() == expected
    assert all(imread(out / name).std() > 0.1 for name in ("a/1.png", "b/$\\x$.png"))


def test_a_long_spectrogram_keeps_times_and_frequencies(monkeypatch):
    monkeypatch.setattr(pictures, "MAX_COLUMNS", 16)
    spectrogram, bins = pictures.Spectrogram(32), np.repeat([-3, 5], 1000)
    for block in np.array_split(np.exp(2j * np.pi * bins * np.arange(2000) / 32), 7):
        spectrogram.add(block)
    assert (spectrogram.columns().argmax(1) - 16).tolist() == [-3] * 8 + [5] * 8


def test_a_bad_row_is_skipped_and_a_total_failure_keeps_the_old_output(cli, sonar_run, folder):
    (folder / "rows.csv").write_text("path,start,end\na/1.wav,2,3\na/1.wav,7,8\n")
    status, _, err = cli("predict", sonar_run, folder / "rows.csv", "--out", folder / "out.csv")
    before = (folder / "out.csv").read_text()
    assert (status, float(rows(before)[0]["start"])) == (1, pytest.approx(2))
    assert "start 7 is past its end (3 s)" in err
    assert cli("predict", sonar_run, folder / "absent.wav", "--out", folder / "out.csv")[0] == 1
    assert (folder / "out.csv").read_text() == before


def test_formulas_stay_text():
    names = "=1+1", " @x", "a;=cmd", "-1.wav", "tug-2"
    assert list(map(as_text, names)) == ["'=1+1", "' @x", "a;'=cmd", "'-1.wav", "tug-2"]


def test_real_audio_files(cli, sonar_run, real_data):
    status, out, err = cli("predict", sonar_run, real_data / "formats", "--per=recording")
    assert (status, len(rows(out))) == (1, 6)
    assert [line.split("/")[-1] for line in err.splitlines()] == [
        "header_only.wav: holds no audio",
        "truncated.wav: too short for one frame: 0.09467 s of 0.1707 s",
    ]


def test_prediction_reads_the_channel_that_training_did(tmp_path):
    rng = np.random.default_rng(0)
    for label, number in itertools.product("ab", range(2)):
        (tmp_path / "data" / label).mkdir(parents=True, exist_ok=True)
        wavfile.write(tmp_path / "data" / label / f"{number}.wav", 8000, rng.normal(size=(8000, 2)).astype(np.float32))
    seaops.train("sonar", tmp_path / "data", tmp_path / "run", channel=2, **TINY["sonar"])
    predict = seaops.load(tmp_path / "run").predict
    default, second, first = (predict(tmp_path / "data/a/0.wav", channel=channel).scores for channel in (None, 2, 1))
    assert np.array_equal(default, second)
    assert not np.array_equal(default, first)


def test_predicting_under_autocast():
    frontend = SonarFrontend(rate=3000, length=128)
    classifier = Classifier("ssa_cacnn", {"width": 1}, ["a", "b"], frontend, torch.device("cpu"))
    samples = np.random.default_rng(0).standard_normal(10_000)
    with torch.autocast("cpu"):
        scores = classifier.predict(samples, rate=3000).scores
    np.testing.assert_allclose(scores, classifier.predict(samples, rate=3000).scores, atol=0.02)
