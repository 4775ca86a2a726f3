"""What nvcc made of the kernels, read from the built module with cuobjdump. Needs no GPU."""

import functools
import importlib.metadata
import importlib.util
import os
import re
import subprocess

import pytest

import build_kernels

MOST_STACK_BYTES = 64
LISTED = " ".join(build_kernels.architecture_flags())
ARCHITECTURES = re.findall(r"\bsm_\w+", LISTED)

# Keeps more values alive than the 64 registers that its launch bounds leave to a thread.
SPILLING_KERNEL = """
extern "C" __global__ void __launch_bounds__(1024) spilling(float* data, int count) {
  float values[80];
  _Pragma("unroll") for (int i = 0; i < 80; ++i) values[i] = data[i * count];
  for (int round = 0; round < count; ++round)
    _Pragma("unroll") for (int i = 0; i < 80; ++i) values[i] = values[i] * values[(i + 1) % 80] + data[round];
  _Pragma("unroll") for (int i = 0; i < 80; ++i) data[i * count] = values[i];
}
"""


@pytest.fixture(scope="module")
def module():
    if not build_kernels.wants_cuda():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nvcc was not found, or SEAOPS_SKIP_CUDA is set")
    spec = importlib.util.find_spec("seaops._cuda")
    assert spec, "seaops._cuda is not built; `python build_kernels.py cuda` builds it or shows why it cannot"
    return spec.origin


@pytest.fixture(scope="module", params=ARCHITECTURES)
def architecture(request):
    """The scope keeps its tests together, so that parallel workers do not each disassemble it."""
    return request.param


@pytest.fixture(scope="module")
def cubins(module, architecture, tmp_path_factory):
    folder = tmp_path_factory.mktemp(architecture)
    cuobjdump("-xelf", f".{architecture}.", module, cwd=folder)
    return list(folder.iterdir())


@functools.cache
def folder_of(tool):
    return next(file for file in importlib.metadata.files(f"nvidia-cuda-{tool}") if file.name == tool).locate().parent


def cuobjdump(*arguments, cwd=None):
    environment = os.environ | {"NVDISASM_PATH": str(folder_of("nvdisasm"))}
    command = [folder_of("cuobjdump") / "cuobjdump", *arguments]
    return subprocess.check_output(command, cwd=cwd, env=environment, text=True)


def by_kernel(heading, text):
    """Cuts `text` at each `heading`, whose group is a kernel's mangled name."""
    parts = re.split(heading, text, flags=re.MULTILINE)
    assert len(parts) > 1, "no kernel was found"
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def stack_bytes(binary, architecture):
    usage = by_kernel(r"^ Function (\S+):$", cuobjdump("-res-usage", "-arch", architecture, binary))
    return {name: int(re.search(r"STACK:(\d+)", text)[1]) for name, text in usage.items()}


def spilling(binary, architecture):
    attributes = by_kernel(r"^\.nv\.info\.(\S+)$", cuobjdump("-elf", "-arch", architecture, binary))
    return [name for name, text in attributes.items() if "SpillRefill" in text]


@functools.cache
def instructions(cubin):
    listings = by_kernel(r"Function : (\S+)$", cuobjdump("-sass", cubin))
    return {name: re.findall(r"\*/\s+(?:@\S+ )?([A-Z][\w.]*)", text) for name, text in listings.items()}


def kernels_named(part, cubins):
    holding = [cubin for cubin in cubins if part.encode() in cubin.read_bytes()]  # each takes a second or more to list
    found = {name: code for cubin in holding for name, code in instructions(cubin).items() if part in name}
    assert found, f"no kernel is named {part}"
    return found


def count(pattern, code):
    return sum(bool(re.match(pattern, instruction)) for instruction in code)


def test_the_module_holds_each_architecture_and_its_ptx(module):
    assert set(re.findall(r"\.(sm_\w+)\.cubin", cuobjdump("-lelf", module))) == set(ARCHITECTURES)
    assert set(re.findall(r"\.sm_(\w+)\.ptx", cuobjdump("-lptx", module))) == set(
        re.findall(r"code=compute_(\w+)", LISTED)
    )


def test_the_default_architectures_span_turing_to_hopper_and_beyond(monkeypatch):
    monkeypatch.delenv("TORCH_CUDA_ARCH_LIST", raising=False)
    codes = [flag.split(",code=")[1] for flag in build_kernels.architecture_flags()]
    assert codes == ["sm_75", "sm_80", "sm_90a", "compute_90"]


def test_no_kernel_spills_registers(module, architecture):
    kernels = spilling(module, architecture)
    assert not kernels, "\n".join(kernels)


def test_stack_frames_are_small(module, architecture):
    frames = stack_bytes(module, architecture)
    assert {name: size for name, size in frames.items() if size > MOST_STACK_BYTES} == {}


@pytest.mark.usefixtures("module")
def test_a_planted_spill_is_seen(architecture, tmp_path):
    source, binary = tmp_path / "spilling.cu", tmp_path / "spilling.cubin"
    source.write_text(SPILLING_KERNEL)
    subprocess.run([build_kernels.find_nvcc(), "-cubin", f"-arch={architecture}", source, "-o", binary], check=True)
    assert spilling(binary, architecture) == ["spilling"]
    assert stack_bytes(binary, architecture)["spilling"] > 0


def test_convolutions_use_tensor_cores_and_asynchronous_copies(cubins, architecture):
    if int(re.sub(r"\D", "", architecture)) < 80:
        pytest.skip("such cards leave convolutions to cuDNN")
    products = set()
    for name, code in kernels_named("gemm_kernel", cubins).items():
        if architecture != "sm_90a" and len(code) < 32:  # a trap, in place of a tile that multiplies by wgmma
            continue
        assert count("HG?MMA", code), name
        assert count("LDGSTS", code), name
        if count("HGMMA", code):  # when the compiler gives up on overlapping them, each has its own fence
            assert count("WARPGROUP.ARRIVE", code) < count("HGMMA", code), name
        products.update(
            re.sub(r"64x\d+x8", "64xNx8", instruction) for instruction in code if count("HG?MMA", [instruction])
        )
    wide = {"HGMMA.64xNx8.F32.TF32"} if architecture == "sm_90a" else set()
    assert products == {"HMMA.1688.F32.TF32", "HMMA.16816.F32", "HMMA.16816.F32.BF16", *wide}


def test_kernels_that_lend_registers_start_with_as_many_as_they_assume(module, cubins, architecture):
    """With fewer, the warps that borrow would wait for ever."""
    if architecture != "sm_90a":
        pytest.skip("only sm_90a moves registers between warps")
    usage = by_kernel(r"^ Function (\S+):$", cuobjdump("-res-usage", "-arch", architecture, module))
    lending = [name for name, code in kernels_named("gemm_kernel", cubins).items() if count("USETMAXREG", code)]
    assert {re.search(r"REG:(\d+)", usage[name])[1] for name in lending} == {"168"}


def test_norms_move_16_bytes_at_a_time(cubins):
    kernels = kernels_named("norm_", cubins)

    def wide_accesses(kernel, access, channels):
        variants = sorted(name for name in kernels if f"{kernel}_kernelILi{channels}E" in name)
        assert variants, kernel
        return [count(rf"{access}\..*128", kernels[name]) for name in variants]

    loads = [(kernel, "LDG") for kernel in ("statistics", "apply", "backward_reduce", "backward_apply")]
    for kernel, access in [*loads, ("apply", "STG"), ("backward_apply", "STG")]:
        # The variant for single channels loads its constants 16 bytes at a time too: those do not count.
        pairs, singles = (wide_accesses(f"norm_{kernel}", access, channels) for channels in (2, 1))
        assert all(wide > 2 * constants for wide, constants in zip(pairs, singles, strict=True)), (kernel, access)


def test_elementwise_norm_kernels_have_no_double_arithmetic(cubins):
    for kernel in ("norm_apply_kernel", "norm_backward_apply_kernel"):
        for name, code in kernels_named(kernel, cubins).items():
            assert not count("D(ADD|MUL|FMA)", code), name
