"""Compiling Stan sources into executables, which are cached by their hash."""

import hashlib
import json
import logging
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import atomic_output, cache_dir
from pysiren.basics.scratch import scratch_folder
from pysiren.engine.processes import models_dir
from pysiren.engine.toolchain import Toolchain, candidates, install
from pysiren.models.program import check_names

logger = logging.getLogger(__name__)


class StanError(PysirenError):
    """The Stan compiler rejected a program."""


class _BrokenToolchainError(PysirenError):
    pass


@dataclass(frozen=True)
class Executable:
    """A compiled program, and the compiler's report on the memory layout of its vectors."""

    path: Path
    cmdstan_version: str
    layout_report: str


def build(files: Mapping[str, str]) -> Executable:
    """Compile the first of `files`, which includes the others by name, unless that is done."""
    targets = {toolchain: _cache_path(files, toolchain) for toolchain in candidates()}
    used = next((toolchain for toolchain, path in targets.items() if path.exists()), None)
    if used is None:
        *own, used = targets
        try:
            for toolchain in own:
                _compile(files, toolchain, targets[toolchain])
                used = toolchain
        except _BrokenToolchainError as error:
            logger.warning("%s\nUsing pysiren's own CmdStan instead.", error)
        if not targets[used].exists():
            _compile(files, used, targets[used])
    path = targets[used]
    return Executable(path, used.version, path.with_suffix(".layout").read_text())


def _cache_path(files: Mapping[str, str], toolchain: Toolchain) -> Path:
    key = json.dumps([list(files.items()), toolchain.identity])
    return models_dir() / hashlib.sha256(key.encode()).hexdigest()[:24]


def _compile(files: Mapping[str, str], toolchain: Toolchain, target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.with_suffix(".lock").touch()
    except OSError as error:
        raise PysirenError(
            f"Cannot keep compiled models in {cache_dir()}: {error.strerror}. "
            "Set PYSIREN_CACHE to a folder that you can write to."
        ) from error
    install(toolchain)
    # make cannot handle spaces in paths.
    parent = Path("/tmp") if " " in tempfile.gettempdir() else None
    with FileLock(target.with_suffix(".lock")), scratch_folder(parent) as folder:
        if target.exists():  # another process built it while this one waited
            return
        report = translate(files, toolchain, folder)
        logger.info("Compiling %s (once; a minute or two).", next(iter(files)))
        made = toolchain.make(folder / "model")
        if made.returncode:
            raise _BrokenToolchainError(
                f"The CmdStan in {toolchain.cmdstan} could not compile. It needs 3 GB of "
                f"memory, and space in {folder.parent}. It said:\n{made.stderr[-2000:]}"
            )
        target.with_suffix(".layout").write_text(report)
        with atomic_output(target) as staged:
            shutil.copy(folder / "model", staged)


def translate(files: Mapping[str, str], toolchain: Toolchain, folder: Path) -> str:
    """Write `folder`/model.hpp, and return the compiler's report on memory layouts."""
    check_names(files)
    for name, text in files.items():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "source" / name).write_text(text, encoding="utf-8")
    options = ["--O1", "--debug-mem-patterns", "--include-paths=.", "--name=model"]
    command = [str(toolchain.cmdstan / "bin" / "stanc"), *options, f"--o={folder / 'model.hpp'}"]
    main = next(iter(files))
    try:
        done = subprocess.run(
            [*command, "--", main], cwd=folder / "source", capture_output=True, text=True
        )
    except OSError as error:
        raise _BrokenToolchainError(f"The CmdStan in {toolchain.cmdstan} fails: {error}") from error
    if done.returncode:
        raise StanError(f"Stan cannot compile {main}.\n{done.stderr.strip()}")
    return done.stdout + done.stderr
