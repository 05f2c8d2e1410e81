"""The optional parts of the install, and the message for one that is missing."""

from importlib.util import find_spec

from planetrack.support.errors import InputError, PlanetrackError

# The modules that each extra brings.
EXTRAS = {"eval": ("jinja2", "matplotlib", "scipy"), "torch": ("torch",)}


def has_extra(extra: str) -> bool:
    return all(map(find_spec, EXTRAS[extra]))


def require_extra(extra: str, purpose: str, error: type[PlanetrackError] = InputError) -> None:
    """Fail if an extra is missing. This imports nothing, so it can come before any long work."""
    if not has_extra(extra):
        raise error(how_to_install(extra, purpose))


def how_to_install(extra: str, purpose: str) -> str:
    return f'{purpose} needs the {extra} extra: run pip install ".[{extra}]" in a clone of planetrack'
