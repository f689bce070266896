"""The retrievers, in real LangChain and LlamaIndex."""

import json
from datetime import timedelta

import pytest
from langchain_core.tools import create_retriever_tool
from langchain_tests.integration_tests import RetrieversIntegrationTests
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import RetrieverQueryEngine
from unstale import langchain, llama_index

ONLY_THE_PRICE = ["title=kettle", "chunk_type=identity"]


class TestLangChainsStandard(RetrieversIntegrationTests):
    @pytest.fixture(autouse=True)
    def _searching(self, either):
        self.either = either

    @property
    def retriever_constructor(self):
        return langchain.UnstaleRetriever

    @property
    def retriever_constructor_params(self):
        return {"index": self.either, "k": 2}

    @property
    def retriever_query_example(self):
        return "kettle"


async def test_langchain_passes_on_filters_and_max_age(either, shop):
    retriever = langchain.UnstaleRetriever(index=either, filters=ONLY_THE_PRICE)
    shop.products["kettle"]["price"] = 75
    [old] = retriever.invoke("kettle")
    [new] = await retriever.ainvoke("kettle", max_age=timedelta(0))
    assert (old.metadata["price"], new.metadata["price"]) == (49, 75)
    assert new.metadata["source"] == shop.address("kettle") and new.metadata["link"].startswith(shop.address("kettle"))
    assert json.loads(json.dumps(new.metadata))["age_seconds"] >= 0 and either.check(old.id)[0].state == "changed"
    assert "75" in create_retriever_tool(retriever, "shop", "Searches the shop").invoke("kettle")
    with pytest.raises(ValueError, match="filter"):
        langchain.UnstaleRetriever(index=either, filter="price<5")


async def test_llama_index_passes_on_filters_and_max_age(either, shop):
    shop.products["kettle"]["price"] = 75
    [old] = llama_index.UnstaleRetriever(index=either, filters=ONLY_THE_PRICE).retrieve("kettle")
    retriever = llama_index.UnstaleRetriever(index=either, filters=ONLY_THE_PRICE, max_age="0s")
    [new] = await retriever.aretrieve("kettle")
    assert (old.metadata["price"], new.metadata["price"], new.node.ref_doc_id) == (49, 75, shop.address("kettle"))
    assert new.metadata["age_seconds"] >= 0 and new.score > 0
    # This model answers with its prompt.
    prompt = str(RetrieverQueryEngine.from_args(retriever, llm=MockLLM()).query("kettle"))
    assert f"link: {new.metadata['link']}" in prompt and "75" in prompt and "score" not in prompt


def test_a_search_that_fell_back_to_keywords_is_logged(index, embedder, caplog):
    embedder.down = True
    assert langchain.UnstaleRetriever(index=index).invoke("kettle") and "keyword" in caplog.text
