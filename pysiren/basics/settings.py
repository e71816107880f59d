"""Tables of settings, as users type them in TOML files and keywords."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from pysiren.basics.errors import PysirenError, unknown


class Settings(BaseModel):
    """A subclass's fields are the keys that its table may have."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _flags_are_no_numbers(cls, value: Any, convert: Callable[[Any], Any]) -> Any:
        converted = convert(value)
        if _holds_flag(value) and not _holds_flag(converted):
            raise ValueError("Input should be a number")
        return converted

    @staticmethod
    def key(name: str) -> str:
        return name.lower().replace("-", "_")

    @classmethod
    def keyed(cls, table: Mapping[str, Any], also: Iterable[str] = ()) -> dict[str, Any]:
        """`table` under the fields' own spelling, or an error for a key that is none of them."""
        known, found = [*cls.model_fields, *also], {}
        for name, value in table.items():
            if (key := cls.key(name)) not in known:
                raise unknown("setting", name, known)
            if key in found:
                raise PysirenError(f"{key} is given twice.")
            found[key] = value
        return found

    @classmethod
    def checked(cls, table: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(cls.keyed(table))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            given = "" if first["type"] == "missing" else f", not {first['input']!r:.60}"
            cause = first["msg"].removeprefix("Value error, ")
            raise PysirenError(f"{where}: {cause}{given}.") from None


def _holds_flag(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_flag, value.values() if isinstance(value, dict) else value))
    return isinstance(value, bool)
