"""Resampling in blocks, and the cache of prepared tracks."""

import os
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soxr
from scipy.io import wavfile

import seaops
from seaops import frontend, resample
from seaops.errors import InputError
from seaops.sonar.frontend import SonarFrontend
from seaops.tracks import Clip, Stream, Track
from seaops.training import cache
from seaops.training.catalogue import find_clips
from seaops.training.dataset import load_for_scoring, load_for_training
from tests.app.helpers import TINY, cut

SONAR = SonarFrontend(length=256)
NOISE = np.random.default_rng(0).normal(size=40_000).astype(np.float32)


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SEAOPS_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("rate", [500, 3000, 52734])
def test_blocks_leave_no_seams(rate, monkeypatch):
    monkeypatch.setattr(resample, "BLOCK", 3000)
    samples, _ = cut(SONAR, NOISE, rate)
    whole = soxr.resample(NOISE, rate, 3000)
    assert len(samples) == len(whole)
    difference = (samples - whole)[600:-600]
    np.testing.assert_allclose(difference, difference.mean(), atol=1e-4)


def test_an_offset_that_drifts_makes_no_step_at_the_end():
    samples, _ = cut(SONAR, np.repeat([0.0, 1.0], 200_000) + 1e-4 * np.resize(NOISE, 400_000), 32000)
    np.testing.assert_allclose(samples[-300:], 1, atol=1e-3)


@pytest.mark.parametrize("size", [100, 1000, 50_000])
def test_streamed_frames_are_those_of_the_whole_track(size):
    source = NOISE.copy()
    source[9000:12000], source[20000] = 0, np.inf
    stream = Stream(np.array_split(source, 7), 8000)
    clips = [Clip(Track("a"), start=start, end=end) for start, end in [(None, None), (0.31, 2.6), (2, 99), (1, 1.01)]]
    timeline, streamed = SONAR.timeline(stream, "a"), [[np.empty((0, 256))] for _ in clips]
    blocks = resample.rechunk(resample.resample(stream, timeline), size)
    for index, frames in SONAR.stream_frames(blocks, timeline, clips):
        streamed[index].append(frames)
    for clip, frames in zip(clips, streamed, strict=True):
        samples, framed = cut(SONAR, source, 8000, clip.start, clip.end)
        expected = samples[framed.offsets[framed.usable, None] + np.arange(256)]
        np.testing.assert_array_equal(np.concatenate(frames), expected)


def test_a_click_in_silence_is_silence():
    samples = np.zeros(20_000)
    samples[::1500] = 1
    assert not cut(SonarFrontend(), samples, 3000)[1].usable.any()


def test_too_many_frames_are_refused(sonar_run, monkeypatch):
    monkeypatch.setattr(frontend, "MAX_FRAMES", 20)
    with pytest.raises(InputError, match="more than 20 frames"):
        seaops.load(sonar_run).predict(NOISE, rate=3000)


def test_memory_does_not_grow_with_the_file(sonar_run, tmp_path):
    classifier, peaks = seaops.load(sonar_run, "cpu"), []
    for copies in 25, 100:
        wavfile.write(tmp_path / "long.wav", 192_000, np.tile(NOISE, copies))
        tracemalloc.start()
        classifier.predict(tmp_path / "long.wav")
        cache.prepare([Track(tmp_path / "long.wav")], SONAR)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 25 * NOISE.nbytes / 2


def test_an_entry_is_built_once_and_again_when_its_file_or_a_setting_changes(tmp_path, monkeypatch):
    path, builds, build = tmp_path / "a.wav", [], cache._build
    monkeypatch.setattr(cache, "_build", lambda *arguments: builds.append(0) or build(*arguments))

    def first_frame(frontend=SONAR, channel=1):
        data = load_for_scoring(
            [Clip(Track(path, channel), "a"), Clip(Track(path, channel), "a", start=1)], frontend, "a", {}
        )
        return np.diff(data.frames(np.array([0]))[0, :200])

    wavfile.write(path, 3000, np.c_[NOISE, 2 * NOISE])
    for same in SONAR, SonarFrontend(length=512, overlap=0):
        np.testing.assert_allclose(first_frame(same), np.diff(NOISE[:200]), atol=1e-5)
    assert len(builds) == 1

    before = path.stat()
    wavfile.write(path, 3000, np.c_[-NOISE, 2 * NOISE])
    while path.stat().st_ctime_ns == before.st_ctime_ns or path.stat().st_mtime_ns != before.st_mtime_ns:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_allclose(first_frame(), -np.diff(NOISE[:200]), atol=1e-5)
    [entry] = cache.folder().iterdir()

    entry.write_bytes(entry.read_bytes()[1000:])
    first_frame()
    assert len(builds) == 3
    np.testing.assert_allclose(first_frame(channel=2), 2 * np.diff(NOISE[:200]), atol=1e-5)
    os.utime(entry, (0, 0))
    first_frame(SonarFrontend(rate=2000))
    assert len(builds) == 5
    assert not entry.exists()


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files through /proc")
def test_mapped_entries_keep_no_file_open(ships):
    before = len(os.listdir("/proc/self/fd"))
    entries = cache.prepare(map(Track, ships.glob("*/*")), SONAR)
    assert [len(entry.samples) for entry in entries.values()] == [3000] * 15
    assert len(os.listdir("/proc/self/fd")) <= before


def test_the_same_audio_on_both_sides_of_a_split_is_caught(ships, tmp_path):
    data = shutil.copytree(ships, tmp_path / "data")
    rate, samples = wavfile.read(data / "ferry/simulated-001.wav")
    wavfile.write(data / "copy.wav", rate, samples / 32768)
    for row in "copy.wav,ferry,test,,", "ferry/../ferry/simulated-001.wav,ferry,test,0.4,1":
        lines = ["path,label,split,start,end", "ferry/simulated-001.wav,ferry,train,0,0.6", row]
        lines += ["liner/simulated-001.wav,liner,train,,", "liner/simulated-002.wav,liner,test,,"]
        (data / "manifest.csv").write_text("\n".join(lines))
        with pytest.raises(InputError, match="share samples"):
            seaops.train("sonar", data, tmp_path / "run", **TINY["sonar"])


def test_evaluation_reads_the_channel_that_training_did(ships, tmp_path):
    for path in shutil.copytree(ships, tmp_path / "data").glob("*/*"):
        rate, samples = wavfile.read(path)
        wavfile.write(path, rate, np.c_[samples[::-1], samples])
    trained = seaops.train("sonar", tmp_path / "data", tmp_path / "run", channel=2, **TINY["sonar"])
    assert seaops.evaluate(tmp_path / "run", tmp_path / "data", device="cpu")["confusion"] == trained["confusion"]


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_a_large_data_set_stays_mapped_for_one_batch_only(ships, monkeypatch):
    dataset = load_for_training(find_clips(ships, SONAR), SONAR)
    expected, entry = dataset.frames(np.arange(4)), str(dataset.recordings[0].entry.path)
    assert entry in Path("/proc/self/maps").read_text()
    monkeypatch.setattr("seaops.training.dataset.MAX_MAPPED_SAMPLES", 0)
    assert np.array_equal(dataset.frames(np.arange(4)), expected)
    assert entry not in Path("/proc/self/maps").read_text()
