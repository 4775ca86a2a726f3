"""Compiles CUDA sources for the host, against the emulator."""

import ctypes
import importlib.util
import platform
import sys
from pathlib import Path
from types import ModuleType

import torch
from filelock import FileLock

import build_kernels
from build_kernels import COMMON_FLAGS, CXX, HOST_FLAGS, SOURCES, Object

HERE = Path(__file__).resolve().parent
FOLDER = build_kernels.ROOT / "build" / "emulator"
SUPPORTED = sys.platform == "linux" and platform.machine() == "x86_64"

_RUNTIME = sorted(HERE.glob("runtime/*.cpp"))
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize=vptr", "-fno-sanitize-recover=all", "-g1"]
# These nearly halve the time to compile. ASan itself reports null pointers and accesses past an object.
SANITIZERS += ["-fno-sanitize=null,object-size", "-fno-sanitize-address-use-after-scope"]
SANITIZERS += ["--param=asan-use-after-return=0"]


def is_sanitized() -> bool:
    """Whether this process has AddressSanitizer loaded, and so runs modules that are built with it."""
    return SUPPORTED and hasattr(ctypes.CDLL(None), "__asan_init")


def build(name: str, sources: list[Path], extra: list[Object], sanitized: bool) -> Path:
    """Links the CUDA `sources`, the emulator and `extra` into a library, compiling only what has changed."""
    # With FMA, g++ fuses products and sums as nvcc does.
    vectors = ["-march=x86-64-v3"] if torch.backends.cpu.get_cpu_capability().startswith("AVX") else []
    sanitizers = SANITIZERS if sanitized else []
    command = [*CXX, f"-I{HERE / 'include'}", *COMMON_FLAGS, *HOST_FLAGS, *vectors, "-fno-strict-aliasing"]
    command += ["-fcf-protection=none", "-fno-math-errno", "-Wno-unknown-pragmas", "-Wno-psabi"]
    checks = [*sanitizers, "-fsanitize=alignment,bounds", "-fno-sanitize-recover=all"]
    kernel = [*command, "-O1", "-fexpensive-optimizations", *checks, "-xc++"]

    def runtime(source: Path) -> list[str]:
        if not sanitized:
            return command
        # All of the runtime must cooperate with ASan, but only its copies touch a kernel's memory.
        unchecked = [f"--param=asan-{check}=0" for check in ("instrument-reads", "instrument-writes", "stack")]
        return [*command, "-fsanitize=address", "-g1", *([] if source.stem == "async_copies" else unchecked)]

    variant = "sanitized" if sanitized else "plain"
    objects = [Object(f"{variant}/{source.name}.o", source, kernel) for source in sources]
    objects += [Object(f"{variant}/{source.name}.o", source, runtime(source)) for source in _RUNTIME]
    target = FOLDER / variant / f"{name}.so"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "lock"):
        build_kernels.build([*extra, *objects], [*CXX, *sanitizers], FOLDER, target)
    return target


def build_module(sanitized: bool) -> Path:
    """The twin of seaops._cuda."""
    binding = build_kernels.binding("_emulated", "cuda", ("-O0",))
    return build("_emulated", sorted(SOURCES.glob("cuda/*.cu")), [binding], sanitized)


def import_module(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
