"""Compiling Stan sources into executables, which are cached by their hash."""

import hashlib
import json
import logging
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pysiren.basics.errors import PysirenError
from pysiren.basics.files import atomic_output, cache_dir
from pysiren.basics.scratch import scratch_folder
from pysiren.compiler.source import check_names
from pysiren.compiler.toolchain import Toolchain, candidates, install

logger = logging.getLogger(__name__)

MAIN = "model.stan"  # what Stan's messages call the text that `build` is given
_TRANSLATION = ("--O1", "--debug-mem-patterns")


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


def models_dir() -> Path:
    """Where the compiled models are kept."""
    return cache_dir() / "models"


def build(text: str, label: str) -> Executable:
    """Compile a program that has no includes, unless that is done. `label` is for the log."""
    targets = {toolchain: _cache_path(text, toolchain) for toolchain in candidates()}
    used = next((toolchain for toolchain, path in targets.items() if path.exists()), None)
    used = used or _with_one_that_works(lambda each: _compile(text, label, each, targets[each]))
    path = targets[used]
    return Executable(path, used.version, path.with_suffix(".layout").read_text())


def is_built(text: str) -> bool:
    return any(_cache_path(text, toolchain).exists() for toolchain in candidates())


def check_syntax(files: Mapping[str, str]) -> None:
    """Raise Stan's complaint about the first of `files`, which includes the others by name."""

    def run(toolchain: Toolchain) -> None:
        if not toolchain.installed:
            _prepare(toolchain)
        with scratch_folder() as folder:
            _stanc(files, toolchain, folder, "--info")

    _with_one_that_works(run)


def _with_one_that_works[T](task: Callable[[Toolchain], T]) -> T:
    *own, pinned = candidates()
    for toolchain in own:
        try:
            return task(toolchain)
        except _BrokenToolchainError as error:
            logger.warning("%s\nUsing pysiren's own CmdStan instead.", error)
    return task(pinned)


def _cache_path(text: str, toolchain: Toolchain) -> Path:
    key = json.dumps([text, toolchain.identity])
    return models_dir() / hashlib.sha256(key.encode()).hexdigest()[:24]


def _prepare(toolchain: Toolchain) -> None:
    try:
        models_dir().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=models_dir()).close()
    except OSError as error:
        raise PysirenError(
            f"Cannot keep compiled models in {cache_dir()}: {error.strerror}. "
            "Set PYSIREN_CACHE to a folder that you can write to."
        ) from error
    install(toolchain)


def _compile(text: str, label: str, toolchain: Toolchain, target: Path) -> Toolchain:
    _prepare(toolchain)
    # make cannot handle spaces in paths.
    parent = Path("/tmp") if " " in tempfile.gettempdir() else None
    with FileLock(target.with_suffix(".lock")), scratch_folder(parent) as folder:
        if target.exists():  # another process built it while this one waited
            return toolchain
        report = _stanc({MAIN: text}, toolchain, folder, *_TRANSLATION, f"--o={folder}/model.hpp")
        toolchain.precompile_headers(folder)
        logger.info("Compiling %s (once; about a minute).", label)
        made = toolchain.make(folder / "model")
        if made.returncode:
            raise _BrokenToolchainError(
                f"The CmdStan in {toolchain.cmdstan} could not compile. It needs 3 GB of "
                f"memory, and space in {folder.parent}. It said:\n{made.stderr[-2000:]}"
            )
        target.with_suffix(".layout").write_text(report)
        with atomic_output(target) as staged:
            shutil.copy(folder / "model", staged)
    return toolchain


def _stanc(files: Mapping[str, str], toolchain: Toolchain, folder: Path, *options: str) -> str:
    check_names(files)
    for name, text in files.items():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "source" / name).write_text(text, encoding="utf-8")
    main = next(iter(files))
    command = [f"{toolchain.cmdstan}/bin/stanc", *options, "--name=model", "--include-paths=."]
    try:
        done = subprocess.run(
            [*command, "--", main], cwd=folder / "source", capture_output=True, errors="replace"
        )
    except OSError as error:
        raise _BrokenToolchainError(f"The CmdStan in {toolchain.cmdstan} fails: {error}") from error
    if done.returncode:
        raise StanError(f"Stan cannot compile {main}.\n{done.stderr.strip()}")
    return done.stdout + done.stderr
