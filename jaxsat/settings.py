"""Reading and validating settings."""

import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pydantic

from jaxsat.errors import InputError


def read_toml(path: str | Path) -> dict[str, Any]:
    """Read a TOML file, which may start with a byte order mark.

    Args:
        path: The file.

    Returns:
        Its top-level table.
    """
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path} as TOML: {error}") from error


def validate_names(names: Iterable[str], known: Iterable[str], kind: str) -> None:
    """Raise `InputError` for the first unknown name, and suggest the closest known one.

    Args:
        names: The names to check.
        known: The valid names.
        kind: What the names are, for the message, such as "parameter".
    """
    known = list(known)
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(str(name).lower(), known, n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"use one of {', '.join(known)}"
            raise InputError(f"unknown {kind} {name!r}: {hint}")


def check_seed(seed: int) -> None:
    """Raise `InputError` for a negative random seed.

    Args:
        seed: The seed.
    """
    if seed < 0:
        raise InputError(f"seed = {seed} is negative: use 0 or more")


class Settings(pydantic.BaseModel):
    """The base class of frozen pydantic models whose validation errors are one-line `InputError`s."""

    model_config = pydantic.ConfigDict(frozen=True, allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        validate_names(values, type(self).model_fields, "setting")
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            detail = error.errors()[0]
            cause = detail.get("ctx", {}).get("error", detail["msg"])
            location = ".".join(map(str, detail["loc"]))
            raise InputError(f"{location}: {cause}" if location else str(cause)) from None
