"""Answers from a Qdrant sink with `layout = "langchain"`.

Usage: langchain_with_qdrant.py http://HOST:6333 COLLECTION QUESTION
"""

import os
import sys

from langchain_openai import OpenAIEmbeddings
from langchain_qdrant import QdrantVectorStore
from qdrant_client.models import FieldCondition, Filter, Range

url, collection, question = sys.argv[1:]

# The model of [embedder]. The client reads OPENAI_API_KEY, and OPENAI_API_BASE for another server.
embeddings = OpenAIEmbeddings(model=os.environ["EMBEDDING_MODEL"], check_embedding_ctx_length=False)
store = QdrantVectorStore.from_existing_collection(collection, embeddings, url=url, api_key=os.getenv("QDRANT_KEY"))
cheap = Filter(must=[FieldCondition(key="metadata.price", range=Range(lt=100))])
retriever = store.as_retriever(search_kwargs={"k": 3, "filter": cheap})

for hit in retriever.invoke(question):
    print(hit.metadata["source"], hit.metadata["price"], hit.metadata["last_scanned"])
