"""Keeps a RAG index true to the live web.

    import unstale

    with unstale.Index("handbook") as index:
        index.add("https://docs.example.com/")
        for hit in index.search("reset a password", max_age="10m"):
            print(hit.link, hit.text)

`Index` works in this process, and `Client` asks a running `unstale serve`. What they return is in `unstale.results`.
"""

from ._native import __version__

__all__ = [
    "BaseIndex",
    "Client",
    "Error",
    "Index",
    "NotFoundError",
    "UnsupportedError",
    "UsageError",
    "__version__",
    "aaudit",
    "aextract",
    "asimulate",
    "audit",
    "extract",
    "results",
    "simulate",
]

# The command starts by importing this package, so the library is loaded only when one of its names is first used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import results
    from ._base import BaseIndex
    from ._client import Client
    from ._errors import Error, NotFoundError, UnsupportedError, UsageError
    from ._index import Index
    from ._standalone import aaudit, aextract, asimulate, audit, extract, simulate
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            from importlib import import_module

            globals()["results"] = import_module(".results", __name__)
            for module in ("._base", "._client", "._errors", "._index", "._standalone"):
                found = vars(import_module(module, __name__))
                globals().update({public: found[public] for public in __all__ if public in found})
            return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
