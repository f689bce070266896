"""The exceptions."""


class Error(Exception):
    """A call did not finish. The text names the cause and the way out. Nothing stored was lost.

    An error of this class itself is a failure of the disk, the store or a service, so trying again may help.
    """

    __module__ = "unstale"


class UsageError(Error):
    """The arguments or the configuration are wrong, so trying again will not help."""

    __module__ = "unstale"


class NotFoundError(UsageError):
    """The page, record or live tool that was asked for is not in the index."""

    __module__ = "unstale"


class UnsupportedError(UsageError):
    """The HTTP API does not offer this, so it takes an `Index` rather than a `Client`."""

    __module__ = "unstale"
