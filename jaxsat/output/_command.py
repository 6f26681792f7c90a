"""The command in progress: its name, its input files and the locks that it holds."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jaxsat.errors import InputError

_LOCK_FILE = ".jaxsat.lock"


@dataclass
class Command:
    name: str
    input_paths: list[Path]
    exit_stack: ExitStack  # unwound when the command returns or raises
    locked_directories: set[Path] = field(default_factory=set)

    def is_input(self, path: Path) -> bool:
        return path.exists() and any(path.samefile(input_path) for input_path in self.input_paths)

    def lock_directory(self, directory: Path) -> None:
        """Create `directory` and lock it until the command ends. It is removed again if nothing was written."""
        resolved = directory.resolve()
        if resolved in self.locked_directories:
            return
        try:
            for path in (*reversed(resolved.parents), resolved):
                if not path.is_dir():
                    path.mkdir(exist_ok=True)
                    self.exit_stack.callback(_try_removing, path.rmdir)
            self.exit_stack.enter_context(FileLock(resolved / _LOCK_FILE, timeout=0))
        except Timeout as error:
            raise InputError(f"{directory} is in use by another run: wait for it, or choose another --out") from error
        except OSError as error:
            raise InputError(f"cannot write to {directory} ({error.strerror}): choose another --out") from error
        # Unlinked before the release. filelock does not accept a lock on an unlinked inode.
        self.exit_stack.callback(_try_removing, (resolved / _LOCK_FILE).unlink)
        self.locked_directories.add(resolved)


current_command: ContextVar[Command] = ContextVar("current_command")


def define_command[**P, R](name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Create the decorator that a function needs in order to construct an `Output`.

    Every argument of the function that is the path of a file counts as an input, and is never replaced. A command that
    another one calls runs as part of its caller.

    Args:
        name: The subcommand, such as "abundance fit".

    Returns:
        The decorator.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def run_command(*args: P.args, **kwargs: P.kwargs) -> R:
            if current_command.get(None):
                return function(*args, **kwargs)
            with ExitStack() as exit_stack:
                command = Command(name, _find_files([*args, *kwargs.values()]), exit_stack)
                exit_stack.callback(current_command.reset, current_command.set(command))
                return function(*args, **kwargs)

        return run_command

    return decorate


def _find_files(arguments: Iterable[Any]) -> list[Path]:
    paths = []
    for argument in arguments:
        # Before Python 3.14, Path.is_file raises for a string that is too long to be a path.
        if isinstance(argument, str | os.PathLike) and os.path.isfile(argument):  # noqa: PTH113
            paths.append(Path(argument))
        elif isinstance(argument, list | tuple | Mapping):
            values = argument.values() if isinstance(argument, Mapping) else argument
            paths += _find_files(value for value in values if isinstance(value, str | os.PathLike))
    return paths


def _try_removing(remove: Callable[[], None]) -> None:
    with suppress(OSError):
        remove()
