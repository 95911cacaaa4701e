"""The exceptions. Each carries the library's own message."""


class Error(Exception):
    """The base of all of them."""


class InputError(Error, ValueError):
    """A bad argument or bad data."""


class LimitError(InputError):
    """Input beyond a stated limit."""


class StateError(Error, RuntimeError):
    """Not allowed as things stand, such as a second migration."""


class StorageError(Error, OSError):
    """A file, disk or server failed."""


class UnavailableError(StorageError, ConnectionError):
    """A server is out of reach. The same call is safe to repeat."""


class CorruptError(Error):
    """Stored data is damaged, or of a newer format."""
