"""Finding a CmdStan and its compiler, or installing a pinned one."""

import asyncio
import hashlib
import logging
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cmdstanpy
import numpy as np
import psutil
from filelock import FileLock

from pysiren.basics.errors import PysirenError, check_system
from pysiren.basics.files import cache_dir

logger = logging.getLogger(__name__)

PINNED_VERSION = "2.39.0"
# Older compilers do not say which line loses the fast memory layout, and cmdstanpy refuses them.
OLDEST_VERSION = (2, 37)
# Passes of GCC that take a third of its time on a model, and gain a gradient nothing.
_SKIPPED_PASSES = (
    "stack-protector tree-pre code-hoisting gcse schedule-insns2 tree-vrp thread-jumps ipa-cp "
    "expensive-optimizations rerun-cse-after-loop crossjumping tree-tail-merge store-merging dse "
    "devirtualize ipa-icf cse-follow-jumps optimize-strlen peephole2 ipa-ra lra-remat "
    "reorder-blocks-and-partition"
)
_HEADERS = "stan/src/stan/model/model_header.hpp.gch"


def _common_flags() -> str:
    """Flags that halve the time to compile and, with AVX2, the time to evaluate a model."""
    # C++ gets 18 copies of the model's body: stop it from inlining Stan's library into each.
    flags = "-w -O2 --param large-function-growth=0 --param large-function-insns=500"
    # Index checks stay on. Stan's mark on their error branch makes each one store its arguments.
    flags += " -DSTAN_COLD_PATH="
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    if {"AVX2", "X86_V3"} & {*simd.get("baseline", ()), *simd.get("found", ())}:
        # Eigen must go on allocating as it does in CmdStan's own, precompiled main program.
        flags += " -mavx2 -mfma -DEIGEN_MAX_ALIGN_BYTES=16 -DEIGEN_MALLOC_ALREADY_ALIGNED=1"
    return flags


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan, and the conda environment with its compiler if pysiren installed it."""

    cmdstan: Path
    version: str
    environment: Path | None = None

    @property
    def installed(self) -> bool:
        return not self.environment or (self.environment / "installed").exists()

    @property
    def is_gcc(self) -> bool:
        """Known only for pysiren's own."""
        return self.environment is not None and sys.platform == "linux"

    @property
    def flags(self) -> str:
        if not self.is_gcc:
            return _common_flags()
        # Optimising at link time spreads that work over the cores.
        skipped = (f"-fno-{name}" for name in _SKIPPED_PASSES.split())
        return " ".join([_common_flags(), "-flto=auto", *skipped])

    @property
    def identity(self) -> str:
        """Changes whenever an executable built earlier could be stale or unusable."""
        local = self.cmdstan / "make" / "local"
        settings = local.read_text() if local.is_file() and not self.environment else ""
        return f"{self.cmdstan} {self.version} {platform.machine()} {settings} {self.flags}"

    def make(self, target: Path) -> subprocess.CompletedProcess[str]:
        """Build `target`, whose folder has no spaces in its path and is free to be written to."""
        # These flags reach only the model, so a user's CmdStan is left as it was.
        variables = [f"CXXFLAGS_PROGRAM={self.flags}", "PRECOMPILED_HEADERS=false"]
        return self._make(target.parent, str(target), variables)

    def precompile_headers(self, folder: Path) -> None:
        """GCC finds them by itself, and does without if they are missing or have other flags."""
        if not self.is_gcc:
            return
        header = Path(_HEADERS, hashlib.sha256(self.flags.encode()).hexdigest()[:16])
        with FileLock(f"{self.environment}.lock"):
            if (self.cmdstan / header).exists():
                return
            logger.info("Precompiling Stan's headers (once).")
            shutil.rmtree(self.cmdstan / _HEADERS, ignore_errors=True)
            staged = "staged.hpp.gch"
            (self.cmdstan / staged).unlink(missing_ok=True)
            variables = [f"CXXFLAGS_OPTIM={self.flags}", f"PRECOMPILED_MODEL_HEADER={staged}"]
            if not self._make(folder, staged, variables).returncode:
                (self.cmdstan / _HEADERS).mkdir()
                (self.cmdstan / staged).replace(self.cmdstan / header)

    def _make(
        self, folder: Path, target: str, variables: list[str]
    ) -> subprocess.CompletedProcess[str]:
        # make cannot handle spaces in paths, so it sees the installation through a link.
        if not (link := folder / "toolchain").exists():
            link.symlink_to(self.environment or self.cmdstan)
        script = "exec make -s "
        if self.environment:
            library = shlex.quote(str(self.environment / "lib"))
            variables += [
                f"TBB_INC={link}/include",
                f"TBB_LIB={link}/lib",
                f"LDFLAGS_TBB_RPATH=-Wl,-rpath,{library}",
            ]
            script = (
                f'export CONDA_PREFIX={link} PATH="{link}/bin:$PATH"; '
                f'for f in {link}/etc/conda/activate.d/*.sh; do . "$f"; done; {script}'
            )
            link = link / "bin" / "cmdstan"
        script += shlex.join(["-C", str(link), *variables, target])
        return _run_family(["bash", "-c", script])


def candidates() -> list[Toolchain]:
    """The user's CmdStan if there is a recent one, then the pinned one, installed or not."""
    check_system()
    prefix = cache_dir() / f"cmdstan-{PINNED_VERSION}-{platform.machine()}"
    pinned = Toolchain(prefix / "bin" / "cmdstan", PINNED_VERSION, prefix)
    try:
        path, version = Path(cmdstanpy.cmdstan_path()), cmdstanpy.cmdstan_version()
    except ValueError, RuntimeError:
        return [pinned]
    if version is None or version < OLDEST_VERSION:
        return [pinned]
    return [Toolchain(path, ".".join(map(str, version))), pinned]


def install(toolchain: Toolchain) -> None:
    """Make sure that `toolchain` is on disk."""
    prefix = toolchain.environment
    if prefix is None:
        return
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if toolchain.installed:
            return
        logger.info(
            "Installing CmdStan %s and its compiler in %s (once).", toolchain.version, prefix
        )
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            # In a thread of its own, because a notebook already runs an event loop in this one.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, _install(toolchain.version, prefix)).result()
        except Exception as error:  # rattler's errors share no narrower base class
            raise PysirenError(
                f"Could not install CmdStan from conda-forge: {error}\n"
                "Check the network and the free disk space, or set CMDSTAN to your own CmdStan."
            ) from error
        # GCC's settings now hold the folder's path, and GCC splits them at every bare space.
        for specs in prefix.glob("lib/gcc/*/*/*specs"):
            escaped = specs.read_text().replace(str(prefix), str(prefix).replace(" ", "\\ "))
            specs.unlink()  # it may be a hard link into conda's shared package cache
            specs.write_text(escaped)
        (prefix / "installed").touch()


async def _install(version: str, prefix: Path) -> None:
    import rattler  # needed once, and slow to import

    packages = await rattler.solve(
        ["conda-forge"], [f"cmdstan={version}"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(packages, prefix, show_progress=False)


def _run_family(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Run a command. If this is interrupted, stop it and the processes that it has started."""
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as parent:
        try:
            output, errors = parent.communicate()
        except BaseException:
            for process in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
            raise
    return subprocess.CompletedProcess(command, parent.returncode, output, errors)
