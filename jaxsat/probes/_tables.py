"""Reading the probes' tables and settings files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxsat.errors import InputError
from jaxsat.io import FIXED_NAMES, NamedColumns
from jaxsat.settings import Settings, read_toml


def read_columns(source: Any, description: str, names: Mapping[str, Sequence[str]], optional: str) -> NamedColumns:
    """A table whose columns, if it has no header, are in the order of `names`. The role `optional` may be absent."""
    columns = NamedColumns(source, description, names, FIXED_NAMES)
    for roles in (list(names), [role for role in names if role != optional]):
        if columns.table.colnames == [f"col{index + 1}" for index in range(len(roles))]:
            columns.table.rename_columns(columns.table.colnames, roles)
    return columns


def read_settings[T: Settings](path: str | Path, schema: type[T]) -> T:
    """The TOML file at `path`, validated by `schema`."""
    values = read_toml(path)
    try:
        return schema(**values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def resolve_path(settings_path: str | Path, value: Any) -> Any:
    """A string in a settings file is a path relative to that file. Other values are returned unchanged."""
    return Path(settings_path).parent / Path(value).expanduser() if isinstance(value, str) else value
