"""CPU time and peak memory of training and prediction, on one hour of generated audio and on ten.

    python -m benchmarks.long_recordings [--hours 1 10]

Needs Linux, and 1 GB of temporary disk for each hour. The audio is noise with a tone for each class, 16 bits at
52,734 Hz. Each command runs in a new process with an empty cache. Peak memory is the largest resident set, which counts
the mapped pages of the cache too.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np

RATE = 52734
MINUTES_A_FILE = 5
DECODE_ALONE = f"""
import sys, av, numpy as np, soxr
resampler = soxr.ResampleStream({RATE}, int(sys.argv[2]), 1)
options = {{"max_size": "65536", "max_probe_packets": "1"}}  # the fastest packets for this loop
for frame in av.open(sys.argv[1], container_options=options).decode(audio=0):
    resampler.resample_chunk(frame.to_ndarray()[0].astype(np.float32))
"""


def write(path: Path, minutes: int, tone: float, rng: np.random.Generator) -> None:
    """Every minute is the same noise and tone, begun at another sample."""
    path.parent.mkdir(parents=True, exist_ok=True)
    sound = (rng.normal(0, 2000, 60 * RATE) + 1000 * np.sin(2 * np.pi * tone / RATE * np.arange(60 * RATE))).astype(
        "<i2"
    )
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for _ in range(minutes):
            file.writeframes(np.roll(sound, rng.integers(len(sound))).data)


def measure(title: str, folder: Path, *arguments: object) -> None:
    began, environment = time.monotonic(), os.environ | {"SEAOPS_CACHE": str(folder / "cache")}
    process = subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{title} failed")
    cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - began
    print(f"| {title} | {cpu:.1f} | {wall:.1f} | {usage.ru_maxrss * 1024 / 1e9:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hours", type=int, nargs="+", default=[1, 10], help="at most 11, which fills a WAV file")
    parser.add_argument("--width", type=int, default=16)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    print("| Job | CPU s | Wall s | Peak GB |\n|---|---|---|---|")
    for hours in args.hours:
        with tempfile.TemporaryDirectory() as name:
            folder, seaops = Path(name), ("-m", "seaops")
            for number in range(hours * 60 // MINUTES_A_FILE):
                write(folder / f"data/{number % 2}/{number}.wav", MINUTES_A_FILE, 50 + 70 * (number % 2), rng)
            options = "--model=ssa_bandnet", f"--width={args.width}", "--epochs=1", "--device=cpu"
            measure(f"train, {hours} h", folder, *seaops, "train", "sonar", folder / "data", "--out", folder, *options)
            for label, minutes in ("1 min", 1), (f"{hours} h", 60 * hours):
                write(long := folder / "long.wav", minutes, 50, rng)
                measure(f"predict, {label}", folder, *seaops, "predict", folder, long, "--device=cpu")
            measure(f"decode and resample alone, {hours} h", folder, "-c", DECODE_ALONE, long, 16000)


if __name__ == "__main__":
    main()
