"""A retriever for LlamaIndex. It needs the extra `unstale[llama-index]`."""

from typing import Any

try:
    from llama_index.core.callbacks import CallbackManager
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeRelationship, NodeWithScore, QueryBundle, RelatedNodeInfo, TextNode
except ModuleNotFoundError as error:
    raise ImportError("unstale.llama_index needs LlamaIndex: pip install llama-index-core") from error

from ._arguments import Duration, Mode, Moment, Strings, as_list
from ._base import BaseIndex
from ._retrieval import passages
from .results import Hits

__all__ = ["UnstaleRetriever"]

# LlamaIndex puts a node's metadata before its text. A model needs only these, to cite a passage and weigh its age.
SHOWN_TO_MODELS = {"title", "heading", "link", "last_scanned", "stale"}


class UnstaleRetriever(BaseRetriever):
    """Searches an `Index` or a `Client`. Its settings are those of `search`.

        retriever = UnstaleRetriever(index=unstale.Index("handbook"), k=3, max_age="10m")
        engine = RetrieverQueryEngine.from_args(retriever)

    A node's `metadata` has the page's `url`, and also `link`, `age_seconds`, `stale` and the page's fields.
    """

    def __init__(
        self,
        index: BaseIndex,
        k: int = 5,
        *,
        filters: Strings | None = None,
        max_age: Duration | None = None,
        mode: Mode | None = None,
        as_of: Moment | None = None,
        prefer_recent: Duration | None = None,
        sort: str | None = None,
        group_by: str | None = None,
        context: int | None = None,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        super().__init__(callback_manager=callback_manager)
        self.index = index
        self.settings: dict[str, Any] = dict(
            k=k,
            filters=as_list(filters),
            max_age=max_age,
            mode=mode,
            as_of=as_of,
            prefer_recent=prefer_recent,
            sort=sort,
            group_by=group_by,
            context=context,
        )

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return _nodes(self.index.search(query_bundle.query_str, **self.settings))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return _nodes(await self.index.asearch(query_bundle.query_str, **self.settings))


def _nodes(hits: Hits) -> list[NodeWithScore]:
    nodes = []
    for hit, text, metadata in passages(hits):
        hidden = [key for key in metadata if key not in SHOWN_TO_MODELS]
        node = TextNode(
            id_=hit.id,
            text=text,
            metadata=metadata,
            excluded_llm_metadata_keys=hidden,
            excluded_embed_metadata_keys=hidden,
            relationships={NodeRelationship.SOURCE: RelatedNodeInfo(node_id=hit.url)},
        )
        nodes.append(NodeWithScore(node=node, score=hit.score))
    return nodes
