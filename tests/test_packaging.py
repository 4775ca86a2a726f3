"""A wheel is built from the sdist and run outside the checkout, with compilers that work and ones that do not."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import build_kernels

# Runs an op twice, and prints where seaops came from, its error, whether it was compiled, and all warnings.
USE = """
import json, warnings, torch, seaops
from seaops.ops import backend
x, weight = torch.randn(2, 2, 3, 5, 5, dtype=torch.complex64)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for _ in range(2):
        y = seaops.functional.complex_conv2d(x, weight, padding=1)
error = (y - torch.nn.functional.conv2d(x, weight, padding=1)).abs().max().item()
print(json.dumps([seaops.__file__, error, backend.has_kernels(x.device), [str(w.message) for w in caught]]))
"""

# Plays either compiler in no time: it writes empty outputs.
PRETEND_COMPILER = """#!/bin/sh
while [ $# -gt 0 ]; do
  [ "$1" = -o ] && : > "$2"
  shift
done
"""
# Compiles the binding, and links. The kernels take minutes, so their objects come from the checkout's build, if any.
THRIFTY_COMPILER = """#!/bin/sh
for target; do :; done
case $target in *.*.o | *.gch) [ -f {built}/"$target" ] && exec cp {built}/"$target" "$target" ;; esac
exec {compiler} "$@" -O0
"""
FAILING_COMPILER = "#!/bin/sh\nexit 1\n"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the kernels are built on Linux")


def python(*arguments, cwd, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SEAOPS_", "PYTHONPATH"))}
    environment = inherited | {name: str(value) for name, value in variables.items()}
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout


def build(kind, source, folder, **variables):
    """Calls the build back end as pip does, but with this environment's tools, which needs no network."""
    hook = f"import sys, setuptools.build_meta as backend; print(backend.build_{kind}(sys.argv[1]))"
    return folder / python("-c", hook, folder, cwd=source, **variables).splitlines()[-1]


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def compilers(folder, cxx=PRETEND_COMPILER, nvcc=PRETEND_COMPILER):
    return {"CXX": script(folder / "c++", cxx), "CUDA_HOME": script(folder / "bin/nvcc", nvcc).parents[1]}


def modules_among(paths):
    return {Path(path).name.split(".")[0] for path in paths if str(path).endswith(".so")}


def modules_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return modules_among(archive.namelist())


def use(wheel, folder):
    """Unpacks the wheel and uses it there. Returns whether kernels ran, and the warnings."""
    shutil.unpack_archive(wheel, folder, "zip")
    # -S leaves out the import hook of an editable install, which would lend the checkout's modules.
    libraries = os.pathsep.join(path for path in sys.path if path and Path(path).resolve() != build_kernels.ROOT)
    origin, error, compiled, warnings = json.loads(python("-S", "-c", USE, cwd=folder, PYTHONPATH=libraries))
    assert Path(origin).is_relative_to(folder)
    assert error < 1e-4
    return compiled, warnings


def files_under(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix not in (".pyc", ".so"))
    return {path.relative_to(folder) for path in files}


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    # From a copy, because a build writes into its source folder, which other test processes share.
    copy = tmp_path_factory.mktemp("checkout")
    ignore = shutil.ignore_patterns(".*", "build", "dist", "venv", "*.egg-info", "__pycache__")
    shutil.copytree(build_kernels.ROOT, copy, ignore=ignore, dirs_exist_ok=True)
    return build("sdist", copy, tmp_path_factory.mktemp("sdist"))


@pytest.fixture
def source(sdist, tmp_path):
    folder = tmp_path / "a folder with $ and spaces"
    shutil.unpack_archive(sdist, folder, filter="data")
    return next(folder.iterdir())


def test_a_wheel_from_the_sdist_is_complete_and_runs_its_kernels(source, tmp_path):
    assert modules_among(source.rglob("*")) == set()
    assert files_under(source / "csrc") == files_under(build_kernels.SOURCES)
    built = shlex.quote(str(build_kernels.ROOT / "build" / "cpu"))
    thrifty = script(tmp_path / "c++", THRIFTY_COMPILER.format(built=built, compiler=shlex.join(build_kernels.CXX)))
    wheel = build("wheel", source, tmp_path, CXX=thrifty, SEAOPS_SKIP_CUDA=1)
    assert modules_in(wheel) == {"_cpu"}
    assert use(wheel, tmp_path / "site") == (True, [])
    assert files_under(tmp_path / "site/seaops") == files_under(build_kernels.ROOT / "seaops")


def test_without_a_compiler_the_install_works_and_the_user_is_told_once(source, tmp_path):
    wheel = build("wheel", source, tmp_path, **compilers(tmp_path) | {"CXX": tmp_path / "missing"})
    assert modules_in(wheel) == set()
    compiled, (warning,) = use(wheel, tmp_path / "site")
    assert not compiled
    assert "no CPU kernels" in warning
    assert "install a C++17 compiler" in warning


def test_a_wheel_holds_only_what_its_own_build_made(source, tmp_path):
    (source / "seaops/removed.py").touch()
    assert modules_in(build("wheel", source, tmp_path, **compilers(tmp_path))) == {"_cpu", "_cuda"}
    (source / "seaops/removed.py").unlink()
    wheel = build("wheel", source, tmp_path, **compilers(tmp_path), SEAOPS_SKIP_CUDA=1)
    assert modules_in(wheel) == {"_cpu"}
    with zipfile.ZipFile(wheel) as archive:
        assert "seaops/removed.py" not in archive.namelist()


def test_a_failing_nvcc_costs_only_the_cuda_module_and_leaves_no_old_one(source, tmp_path):
    build("editable", source, tmp_path, **compilers(tmp_path / "working"))
    assert modules_among((source / "seaops").iterdir()) == {"_cpu", "_cuda"}
    failing = compilers(tmp_path / "failing", nvcc=FAILING_COMPILER)
    assert modules_in(build("wheel", source, tmp_path, **failing)) == {"_cpu"}
    build("editable", source, tmp_path, **failing)
    assert modules_among((source / "seaops").iterdir()) == {"_cpu"}


def test_architectures_follow_torch_cuda_arch_list(monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.6;9.0 12.0a+PTX")
    assert build_kernels.architecture_flags() == [
        "-gencode=arch=compute_86,code=sm_86",
        "-gencode=arch=compute_90a,code=sm_90a",
        "-gencode=arch=compute_120a,code=sm_120a",
        "-gencode=arch=compute_120,code=compute_120",
    ]


def test_a_mistyped_architecture_stops_the_install(source, tmp_path):
    with pytest.raises(RuntimeError, match=r"TORCH_CUDA_ARCH_LIST: expected entries like 8\.0 .* got 'sm_80'"):
        build("wheel", source, tmp_path, **compilers(tmp_path), TORCH_CUDA_ARCH_LIST="sm_80")
