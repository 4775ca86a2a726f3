"""Builds the compiled modules with ninja. They do not link torch, so one build serves any version of it.

setup.py calls this. `python build_kernels.py cpu cuda` rebuilds what changed, in place.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import ninja
import pybind11

ROOT = Path(__file__).resolve().parent
SOURCES = ROOT / "csrc"
CXX = shlex.split(os.environ.get("CXX") or "c++")
HOST_FLAGS = ["-fPIC", "-fvisibility=hidden", "-Wall"]
COMMON_FLAGS = ["-std=c++17", "-O3", f"-I{SOURCES}"]
# Slowest first. The linker keeps the first copy of an inline function that several objects define, so in this
# order no code is given a copy with instructions that its own set lacks.
X86_SETS = {
    "baseline": [],
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mfma"],
}
PRECOMPILED = "cpu/precompiled.h"
DEFAULT_ARCHITECTURES = "7.5 8.0 9.0+PTX"  # sm_86 and sm_89 run the code of sm_80


@dataclass
class Object:
    name: str  # of the file that is made, within the build's folder
    source: Path
    command: list[str]
    header: "Object | None" = None  # precompiled


def binding(module: str, backend: str, flags: tuple[str, ...] = ()) -> Object:
    includes = [f"-isystem{pybind11.get_include()}", f"-isystem{sysconfig.get_path('include')}"]
    defines = [f"-DSEAOPS_MODULE={module}", f'-DSEAOPS_BACKEND="{backend}/backend.h"']
    command = [*CXX, *COMMON_FLAGS, "-O1", *HOST_FLAGS, *includes, *defines, *flags]
    return Object("module.o", SOURCES / "python/module.cpp", command)


def build(objects: list[Object], linker: list[str], folder: Path, target: Path) -> None:
    """Compiles `objects` in `folder`, and links them into the module `target`."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "build.ninja", "w", encoding="utf-8") as file:
        writer = ninja.Writer(file)
        writer.rule("compile", "$tool -MD -MF $out.d -c $in -o $out", "$out", "$out.d", deps="gcc")
        writer.rule("link", "$tool $in -o $out", "$out")
        headers = {item.header.name: item.header for item in objects if item.header}
        for item in [*headers.values(), *objects]:
            tool, header = ninja.escape(shlex.join(item.command)), item.header and item.header.name
            writer.build(item.name, "compile", str(item.source), implicit=header, variables={"tool": tool})
        tool = ninja.escape(shlex.join([*linker, "-shared"]))
        writer.build(str(target.resolve()), "link", [item.name for item in objects], variables={"tool": tool})
    jobs = os.environ.get("MAX_JOBS") or str(os.cpu_count())
    subprocess.run([sys.executable, "-m", "ninja", "-C", str(folder), "-j", jobs], check=True)


def build_cpu(folder: Path, target: Path, extra_flags: tuple[str, ...] = ()) -> None:
    sets = X86_SETS if platform.machine() == "x86_64" else {"baseline": []}
    common = [*CXX, *COMMON_FLAGS, *HOST_FLAGS, "-fopenmp", "-ffp-contract=fast", "-fno-math-errno"]
    objects, sources = [binding("_cpu", "cpu")], sorted(SOURCES.glob("cpu/*.cpp"))
    for name, flags in sets.items():
        command = [*common, f"-DSEAOPS_ISA={name}", *flags, *extra_flags]
        header = Object(f"{name}/{PRECOMPILED}.gch", SOURCES / PRECOMPILED, [*command, "-xc++-header"])
        command += ["-iquote", name, "-include", PRECOMPILED]  # a compiler that cannot use the .gch reads the text
        objects += [Object(f"{source.stem}.{name}.o", source, command, header) for source in sources]
    build(objects, [*CXX, "-fopenmp", *extra_flags], folder, target)


def find_nvcc() -> str | None:
    home = os.environ.get("CUDA_HOME")
    chosen = shutil.which(f"{home}/bin/nvcc") if home else None
    return chosen or shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


def wants_cuda() -> bool:
    return not os.environ.get("SEAOPS_SKIP_CUDA") and find_nvcc() is not None


def architecture_flags() -> list[str]:
    flags = []
    listed = os.environ.get("TORCH_CUDA_ARCH_LIST") or DEFAULT_ARCHITECTURES
    for entry in listed.replace(";", " ").split():
        match = re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", entry)
        if not match:
            raise ValueError(f"TORCH_CUDA_ARCH_LIST: expected entries like 8.0 or 9.0+PTX, got {entry!r}")
        number = match[1] + match[2]
        # The sm_90 kernels use wgmma, which only sm_90a has. PTX is for later cards, which lack it.
        exact, portable = "90a" if number == "90" else number, number.rstrip("af")
        flags.append(f"-gencode=arch=compute_{exact},code=sm_{exact}")
        if match[3]:
            flags.append(f"-gencode=arch=compute_{portable},code=compute_{portable}")
    return flags


def build_cuda(folder: Path, target: Path) -> None:
    nvcc = find_nvcc()
    if nvcc is None:
        raise FileNotFoundError("nvcc is not in $CUDA_HOME/bin, on the PATH or in /usr/local/cuda/bin")
    compiler = [nvcc, *architecture_flags(), f"-Xcompiler={','.join(HOST_FLAGS)}"]
    command = [*compiler, *COMMON_FLAGS, "--expt-relaxed-constexpr"]
    objects = [Object(f"{source.stem}.o", source, command) for source in sorted(SOURCES.glob("cuda/*.cu"))]
    # nvcc links its runtime statically, so the module imports on a machine without a driver.
    build([binding("_cuda", "cuda"), *objects], compiler, folder, target)


def build_module(backend: str, target: Path) -> None:
    """Keeps the objects under build/, so that the next build compiles only what has changed."""
    {"cpu": build_cpu, "cuda": build_cuda}[backend](ROOT / "build" / backend, target)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        build_module(name, ROOT / "seaops" / f"_{name}{sysconfig.get_config_var('EXT_SUFFIX')}")
