"""A model's Stan source: its own files, and what they take from the library."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import COMPONENT_SPINS

STAN_DIR = (Path(__file__).parents[1] / "stan").resolve()
INCLUDE = re.compile(r'^([ \t]*)#include[ \t]+["<]?([^\s">]+)[">]?.*\n?', re.MULTILINE)
CHI_EFF = ("chi_eff",)

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
# Wherever Stan might read an include. Looking ahead finds those that another's quotes would hide.
_ANY_INCLUDE = re.compile(r'#include(?=\s*(?:"([^"\r\n]*)"|<([^>\r\n]*)>|(\S*)))', re.ASCII)
_MACHINERY = ("blocks", "functions")


@dataclass(frozen=True)
class Program:
    """The files that hold a model's densities, by the names under which they are included.

    The first is the main file. The shared machinery (`blocks/`, `functions/`) is not among them,
    so a program stored in a fit runs with the machinery of the release that opens it.
    """

    sources: Mapping[str, str]
    mass_features: tuple[str, ...] = ("mass",)  # the first one's H0 defines the source frame
    spins_follow_mass_features: bool = False
    derived: tuple[str, ...] = ()
    event_averages: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.sources or not self.mass_features:
            raise PysirenError("A program needs a Stan file and a mass feature.")

    @property
    def main(self) -> str:
        return next(iter(self.sources))

    @cached_property
    def files(self) -> dict[str, str]:
        """Every file that the compiler reads, but for those made from the priors."""
        check_names(self.sources)
        files = dict(self.sources)
        pending = list(files.values())
        while pending:
            for name in _included(pending.pop()):
                if name not in files:
                    if not (STAN_DIR / name).is_file():
                        raise PysirenError(f"{self.main} needs {name}, which it does not hold.")
                    files[name] = _read(STAN_DIR / name)
                    pending.append(files[name])
        return files

    @cached_property
    def names(self) -> set[str]:
        """The identifiers in the program, outside the library's functions."""
        return _identifiers(
            text for name, text in self.files.items() if not name.startswith("functions/")
        )

    @cached_property
    def spin_columns(self) -> tuple[str, ...]:
        """The catalog's spin columns that the densities read."""
        used = _identifiers(iter(self.sources.values()))
        chi_eff = CHI_EFF if used & {*CHI_EFF, "isotropic_chi_eff"} else ()
        vectors = COMPONENT_SPINS if used & {*COMPONENT_SPINS, "log_a", "log1m_a"} else ()
        return chi_eff + vectors

    @property
    def features(self) -> tuple[str, ...]:
        """The parts of the population that can each have a Hubble constant of their own."""
        return (*self.mass_features, *(["spin"] if "H0_spin" in self.names else []), "redshift")


def read_sources(main: Path) -> tuple[dict[str, str], list[Path]]:
    """A program's own sources, and the paths of all its files, each after those it includes."""
    sources: dict[str, str] = {}
    paths: list[Path] = []
    seen = set()

    def visit(name: str, path: Path) -> None:
        seen.add(name)
        text = _read(path)
        check_names({name: text})
        if not any(path.is_relative_to(STAN_DIR / folder) for folder in _MACHINERY):
            sources[name] = text
        for included in _included(text):
            if included not in seen:
                visit(included, _find(included, path, main.parent))
        paths.append(path)

    visit(main.name, main)
    return sources, paths


def check_names(files: Mapping[str, str]) -> None:
    """Refuse names that lead out of a program's folder: it may be from someone else's fit."""
    for name, text in files.items():
        if _leads_out(name) or not name.isprintable():
            raise PysirenError(
                f"{name!r} cannot name a Stan file: it must lie in or below the model's folder, "
                "and have no control character."
            )
        for included in filter(_leads_out, map("".join, _ANY_INCLUDE.findall(text))):
            raise PysirenError(
                f"{name} includes {included}. Keep included files in or below the model's folder."
            )


def _leads_out(name: str) -> bool:
    return name.startswith("/") or ".." in name.split("/")


def _find(name: str, includer: Path, folder: Path) -> Path:
    for candidate in (folder / name, STAN_DIR / name):
        if candidate.is_file():
            return candidate
    raise PysirenError(f"{includer} includes {name}, which is not in {folder} or the library.")


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _included(text: str) -> list[str]:
    names = (match[2] for match in INCLUDE.finditer(_COMMENT.sub("", text)))
    return [name for name in names if not name.startswith("generated/")]


def _identifiers(texts: Iterator[str]) -> set[str]:
    code = INCLUDE.sub("", "\n".join(_COMMENT.sub("", text) for text in texts))
    return set(re.findall(r"\b[A-Za-z]\w*", code))
