"""Errors that a user can act on. Losing the plane is a result, never one of these."""


class PlanetrackError(Exception):
    """Base of all our errors. The message is one short sentence that names the cause."""


class InputError(PlanetrackError, ValueError):
    """A quad, an option or an image that cannot be used."""


class FootageError(PlanetrackError):
    """Footage that is missing or cannot be decoded."""


class ModelError(PlanetrackError):
    """A network that cannot be found, downloaded or run."""


class OutputError(PlanetrackError):
    """A file that cannot be written."""
