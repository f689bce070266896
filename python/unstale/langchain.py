"""A retriever for LangChain. It needs the extra `unstale[langchain]`."""

from datetime import date, datetime, timedelta
from typing import Any

try:
    from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
except ModuleNotFoundError as error:
    raise ImportError("unstale.langchain needs LangChain: pip install langchain-core") from error

from ._arguments import Mode
from ._base import BaseIndex
from ._retrieval import passages
from .results import Hits

__all__ = ["UnstaleRetriever"]

SETTINGS = ("k", "filters", "max_age", "mode", "as_of", "prefer_recent", "sort", "group_by", "context")


class UnstaleRetriever(BaseRetriever):
    """Searches an `Index` or a `Client`. Its settings are those of `search`, and `invoke` takes them too.

        retriever = UnstaleRetriever(index=unstale.Index("handbook"), k=3, max_age="10m")
        retriever.invoke("reset a password", filters=["source=docs"])

    A document's `metadata` has the page's URL as `source`, with `link`, `age_seconds`, `stale` and the page's fields.
    """

    # A misspelt setting would otherwise be dropped, and a filter with it.
    model_config = {"extra": "forbid"}

    index: BaseIndex
    k: int = 5
    filters: list[str] | str | None = None
    max_age: str | timedelta | None = None
    mode: Mode | None = None
    as_of: str | datetime | date | timedelta | None = None
    prefer_recent: str | timedelta | None = None
    sort: str | None = None
    group_by: str | None = None
    context: int | None = None

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **settings: Any
    ) -> list[Document]:
        return _documents(self.index.search(query, **self._with_defaults(settings)))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **settings: Any
    ) -> list[Document]:
        return _documents(await self.index.asearch(query, **self._with_defaults(settings)))

    def _with_defaults(self, settings: dict[str, Any]) -> dict[str, Any]:
        # LangChain reads `verbose` for its callbacks, and passes it on as well.
        settings.pop("verbose", None)
        return {name: getattr(self, name) for name in SETTINGS} | settings


def _documents(hits: Hits) -> list[Document]:
    return [Document(id=hit.id, page_content=text, metadata=metadata) for hit, text, metadata in passages(hits)]
