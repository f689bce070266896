"""Answers from a pgvector sink with `layout = "llamaindex"`.

Usage: llamaindex_with_pgvector.py postgres://USER@HOST/DATABASE COLLECTION QUESTION
"""

import os
import sys

from llama_index.core import VectorStoreIndex
from llama_index.core.vector_stores import FilterOperator, MetadataFilter, MetadataFilters
from llama_index.embeddings.openai import OpenAIEmbedding
from llama_index.vector_stores.postgres import PGVectorStore

url, collection, question = sys.argv[1:]

# The model of [embedder]. The client reads OPENAI_API_KEY, and OPENAI_API_BASE for another server.
embedding = OpenAIEmbedding(model_name=os.environ["EMBEDDING_MODEL"])
database = url.partition("://")[2]
store = PGVectorStore.from_params(
    connection_string=f"postgresql+psycopg2://{database}",
    async_connection_string=f"postgresql+asyncpg://{database}",
    table_name=collection,
    embed_dim=len(embedding.get_query_embedding(question)),
)
cheap = MetadataFilters(filters=[MetadataFilter(key="price", operator=FilterOperator.LT, value=100)])
retriever = VectorStoreIndex.from_vector_store(store, embedding).as_retriever(similarity_top_k=3, filters=cheap)

for hit in retriever.retrieve(question):
    print(hit.metadata["url"], hit.metadata["price"], hit.metadata["last_scanned"])
