"""The library's own exceptions."""


class BackendUnavailableError(RuntimeError):
    """The requested backend cannot run here. The message gives the cause and the remedy."""


class InsufficientMemoryError(MemoryError):
    """A job was refused, before allocating, because it may not fit."""
