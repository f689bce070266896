"""Answers from a pgvector sink with `layout = "langchain"`.

Usage: langchain_with_pgvector.py postgres://USER@HOST/DATABASE TABLE QUESTION
"""

import os
import sys

from langchain_openai import OpenAIEmbeddings
from langchain_postgres import PGEngine, PGVectorStore

url, table, question = sys.argv[1:]

# The model of [embedder]. The client reads OPENAI_API_KEY, and OPENAI_API_BASE for another server.
embeddings = OpenAIEmbeddings(model=os.environ["EMBEDDING_MODEL"], check_embedding_ctx_length=False)
engine = PGEngine.from_connection_string(f"postgresql+asyncpg://{url.partition('://')[2]}")
store = PGVectorStore.create_sync(engine, embeddings, table)
# LangChain casts the field to the type of the bound, so a price needs a float.
retriever = store.as_retriever(search_kwargs={"k": 3, "filter": {"price": {"$lt": 100.0}}})

for hit in retriever.invoke(question):
    print(hit.metadata["source"], hit.metadata["price"], hit.metadata["last_scanned"])
