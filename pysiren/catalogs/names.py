"""Event names: taken from file names, and matched across their short and long forms."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pysiren.catalogs.recipe_files import gwtc3_events

_NAME = re.compile(r"GW\d{6}(?:_\d{6})?(?!\d)", re.IGNORECASE)


@cache
def _long_names() -> dict[str, str]:
    """By short name, the events that were alone on their day; and GW190521, which was not."""
    days = [name[:8] for name in gwtc3_events().index]
    alone = {name[:8]: name for name in gwtc3_events().index if days.count(name[:8]) == 1}
    return alone | {"GW190521": "GW190521_030229"}


def canonical(name: str) -> str:
    """The long form of a GW name where it is known. Other names stay as they are."""
    name = name.strip()
    if not (match := re.fullmatch(rf"({_NAME.pattern})(-v\d+)?", name, re.IGNORECASE)):
        return name
    return _long_names().get(match[1].upper(), match[1].upper())


def name_in(path: Path) -> str:
    """The GW name in a file's name, or else that name without its endings."""
    if match := _NAME.search(path.name):
        return canonical(match[0])
    stem = Path(path.name.removesuffix(".gz")).stem
    return re.sub(r"(_(no)?cosmo|_comoving|_result)$", "", stem)


def matching(name: str, names: Iterable[str]) -> list[str]:
    """Those of the canonical `names` that may be the same event as `name`."""
    name = canonical(name)
    short = len(name) == 8 and _NAME.fullmatch(name)
    day = name[:8] if _NAME.fullmatch(name) else name
    return [other for other in names if other in (name, day) or (short and other[:9] == f"{name}_")]
