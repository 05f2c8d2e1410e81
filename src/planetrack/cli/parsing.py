"""What the arguments of every command are built with."""

import argparse
from collections.abc import Callable
from typing import Any, TypeVar

from planetrack.support.errors import InputError

T = TypeVar("T")


def add_command(commands: Any, name: str, summary: str, *, more: str = "", **details: Any) -> argparse.ArgumentParser:
    """`summary` is its line in the list of commands. Its own help starts with that, and then says `more`."""
    description = f"{summary[0].upper()}{summary[1:]}. {more}".strip()
    return commands.add_parser(name, help=summary, description=description, allow_abbrev=False, **details)


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """A parser of ours as an argument's type."""

    def parsed(text: str) -> T:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parsed
