"""A model's Stan source: its own files, and those that it takes from the library."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pysiren.basics.errors import PysirenError
from pysiren.catalogs.columns import COMPONENT_SPINS
from pysiren.compiler.build import check_syntax
from pysiren.compiler.source import MAX_LENGTH, check_names, flattened, identifiers, included_names
from pysiren.models.outline import LIBRARY, Outline

STAN_DIR = (Path(__file__).parents[1] / "stan").resolve()
CHI_EFF = ("chi_eff",)


class OutdatedProgramError(PysirenError):
    """The program must be upgraded by hand before it can run."""


def upgrade_advice(file: object) -> str:
    return (
        f"{file} is in the form of pysiren 0.1, which had its priors in a TOML file. To upgrade "
        "it, run `pysiren new-model NAME --like MODEL`, copy your lines for p_mass, p_spin and "
        "psi into the new file, and declare your parameters there. Then fit with that file."
    )


@dataclass(frozen=True)
class Program:
    """Every file that a model needs, by the name under which it is included; the main one first."""

    sources: Mapping[str, str]

    def __post_init__(self) -> None:
        if not self.sources:
            raise PysirenError("A program needs a Stan file.")

    @property
    def main(self) -> str:
        return next(iter(self.sources))

    @property
    def own_sources(self) -> dict[str, str]:
        return {name: text for name, text in self.sources.items() if not name.startswith(LIBRARY)}

    @cached_property
    def outline(self) -> Outline:
        check_names(self.sources)
        if self.own_sources == self.sources:  # as in a fit of format 1
            raise OutdatedProgramError(upgrade_advice(self.main))
        return Outline(flattened(self.sources, self.main))

    def remembered[T](self, function: Callable[[Program], T]) -> T:
        """`function` of this program, which is called only once."""
        if function not in self._results:
            self._results[function] = function(self)
        return self._results[function]

    @cached_property
    def _results(self) -> dict[object, Any]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {"sources": self.sources}

    @cached_property
    def spin_columns(self) -> tuple[str, ...]:
        """The catalog's spin columns that the densities read."""
        used = set(identifiers("\n".join(self.own_sources.values())))
        chi_eff = CHI_EFF if used & {*CHI_EFF, "isotropic_chi_eff"} else ()
        vectors = COMPONENT_SPINS if used & {*COMPONENT_SPINS, "log_a", "log1m_a"} else ()
        return chi_eff + vectors


def read_program(main: Path) -> Program:
    """Includes are looked for beside `main`, and then in the library."""
    sources: dict[str, str] = {}
    engine = sorted(STAN_DIR.glob(f"{LIBRARY}engine/*.stan"))
    pending = [(main.name, main), *((str(path.relative_to(STAN_DIR)), path) for path in engine)]
    for name, path in pending:  # which grows
        if name not in sources:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                sources[name] = file.read(MAX_LENGTH)
            check_names({name: sources[name]})
            pending += [(x, _find(x, path, main.parent)) for x in included_names(sources[name])]
    return Program(sources)


def checked_program(main: Path) -> Program:
    """A user's program, or Stan's message about what is wrong with it."""
    program = read_program(main)
    flattened(program.sources, program.main)  # which refuses includes that never end
    check_syntax(program.sources)
    return program


@cache
def built_in_programs(name: str) -> list[Program]:
    """The model's program; and after it, if it has one, the variant that some options need."""
    paths = [*STAN_DIR.glob("*.stan"), *STAN_DIR.glob("variants/*.stan")]
    return [read_program(path) for path in paths if path.stem == name]


def _find(name: str, includer: Path, folder: Path) -> Path:
    for candidate in (folder / name, STAN_DIR / name):
        if candidate.is_file():
            return candidate
    if name.startswith(("blocks/", "parts/", "functions/")):
        raise OutdatedProgramError(upgrade_advice(includer))
    raise PysirenError(f"{includer} includes {name}, which is not in {folder} or the library.")
