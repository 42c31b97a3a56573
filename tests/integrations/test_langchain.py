import asyncio
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.indexing import InMemoryRecordManager, index
from langchain_tests.integration_tests.vectorstores import VectorStoreIntegrationTests

from sentcomp import Index
from sentcomp.integrations.langchain import SentCompVectorStore
from support.text import make_sentences

pytestmark = pytest.mark.anyio

TICKETS = [
    Document("The disk was full.", id="disk", metadata={"team": "ops", "week": 1}),
    Document("Knead the dough.", id="dough", metadata={"team": "kitchen", "week": 2}),
    Document("No space is left on the drive.", id="drive", metadata={"team": "app", "week": 3}),
    Document("The disk was completely full.", id="again", metadata={"team": "app", "week": 4}),
]
LONG = "\n" + "\n".join([*make_sentences(30), "Bake the loaf until brown.", *make_sentences(30, 1)])


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def store(base, tmp_path):
    opened = SentCompVectorStore.from_documents(TICKETS, path=tmp_path / "a.index", model=base)
    yield opened
    opened.close()


def ids(documents):
    return [document.id for document in documents]


class TestLangChainsOwnSuite(VectorStoreIntegrationTests):
    """The suite offers a fake embedding, which this store has no use for.

    Its tests assume only that a text is nearest to itself, so none is skipped or changed.
    """

    @pytest.fixture
    def vectorstore(self, base, tmp_path):
        store = SentCompVectorStore(tmp_path / "a.index", model=base)
        yield store
        store.close()


async def test_a_retriever_filters_before_it_ranks(store):
    wanted = {"$and": [{"team": "app"}, {"week": {"$lt": 4}}]}
    retriever = store.as_retriever(search_kwargs={"k": 1, "filter": wanted})
    assert retriever.invoke("baking") == await retriever.ainvoke("baking") == [TICKETS[2]]
    assert ids(store.similarity_search("baking", 1, where={"team": "ops"})) == ["disk"]
    with pytest.raises(TypeError, match="filters"):  # to ignore it would show other teams' text
        store.similarity_search("baking", filters={"team": "ops"})
    with pytest.raises(ValueError, match=r"\$gte"):
        store.similarity_search("baking", filter={"week": {"$after": 1}})


async def test_scores_fall_and_relevance_is_from_0_to_1(store):
    query = "The disk was full."
    scored = store.similarity_search_with_score(query)
    assert [(x.id, score) for x, score in scored] == [
        (hit.id, hit.score) for hit in store.index.search(query)
    ]
    with warnings.catch_warnings(action="error"):  # LangChain warns of any outside that range
        relevant = await store.asimilarity_search_with_relevance_scores(query)
    assert scored[0][1] > 1 == relevant[0][1] and relevant[-1][1] < 0.3
    for kind in ("similarity_score_threshold", "similarity"):
        retriever = store.as_retriever(search_type=kind, search_kwargs={"score_threshold": 0.3})
        assert sorted(ids(retriever.invoke(query))) == ["again", "disk", "drive"]


async def test_marginal_relevance_passes_over_a_near_copy(store):
    assert ids(store.similarity_search("The disk was full.", 2)) == ["disk", "again"]
    retriever = store.as_retriever(search_type="mmr", search_kwargs={"k": 2, "lambda_mult": 0.3})
    assert ids(await retriever.ainvoke("The disk was full.")) == ["disk", "dough"]
    assert retriever.invoke("The disk was full.", filter={"team": "nobody"}) == []


def test_a_long_document_comes_whole_or_in_passages(store, base):
    store.add_texts([LONG], [{"team": "kitchen"}], ids=["book"])
    (whole,) = store.similarity_search("oven loaf", 1)
    assert whole == Document(LONG, id="book", metadata={"team": "kitchen"})

    reader = SentCompVectorStore(store.index.path, model=base, read_only=True, passages=True)
    found = reader.similarity_search("oven loaf", 3, ids=["book"], context=1)
    assert len(found) == 3 and "Bake the loaf" in found[0].page_content
    assert found[0].metadata.items() >= {"source": "book", "line": 32, "team": "kitchen"}.items()
    for passage in found:
        assert LONG.startswith(passage.page_content, passage.metadata["start_index"])
        assert len(passage.page_content) < len(LONG) - 500
    with pytest.raises(OSError, match="read_only"):
        reader.delete(["book"])


def test_an_int_id_is_known_by_its_digits(base, tmp_path):
    with Index(tmp_path / "a.index", base) as plain:
        plain.add(["It rained.", "It snowed."])
    store = SentCompVectorStore(tmp_path / "a.index", model=base)
    assert ids(store.get_by_ids(["1", "01", "7"])) == ids(store.similarity_search("snow", 1))
    store.add_texts(["It hailed."], ids=["1"])
    store.delete(["0", "0"])
    assert {key: store.index[key] for key in store.index} == {1: "It hailed."}


async def test_odd_calls_work_as_with_langchains_own_store(store):
    added = store.add_documents([Document("One.", id=""), Document("Two.", id="")])
    assert [each.page_content for each in store.get_by_ids(added)] == ["One.", "Two."]
    for kind in ("similarity", "mmr"):
        retriever = store.as_retriever(search_type=kind)
        assert len(retriever.invoke("")) == len(await retriever.ainvoke(" ")) == 4
        assert retriever.invoke("baking", verbose=True) == retriever.invoke("baking")
    assert ids(store.similarity_search("", filter={"team": "app"})) == ["drive", "again"]


def test_a_file_comes_whole_as_it_now_is(store, tmp_path):
    (note := tmp_path / "note.txt").write_text("It rained.")
    store.index.update(note)
    note.write_text("It snowed all day.")
    assert store.similarity_search("snow", 1)[0].page_content == "It snowed all day."


def test_mistakes_lose_nothing(store):
    with pytest.raises(TypeError, match=":memory:"):
        SentCompVectorStore.from_texts(["One."])
    with pytest.raises(ValueError, match="name the ids"):
        store.delete()
    with pytest.raises(ValueError, match="2 text"):
        store.add_texts(["One.", "Two."], ids=["disk"])
    with pytest.raises(TypeError, match="JSON"):
        store.add_texts(["One."], [{"when": object()}], ids=["disk"])
    with pytest.raises(TypeError, match="list"):
        store.add_texts("One.")
    assert store.get_by_ids(list(store.index)) == TICKETS


async def test_an_embedding_is_not_needed_and_not_used_silently(base):
    in_memory = {"path": ":memory:", "model": base}
    assert len((await SentCompVectorStore.afrom_documents(TICKETS, **in_memory)).index) == 4
    with pytest.warns(UserWarning, match="own model"):
        SentCompVectorStore.from_texts(["One."], DeterministicFakeEmbedding(size=4), **in_memory)


def test_langchains_indexing_keeps_it_in_step(base):
    store, manager = SentCompVectorStore(":memory:", model=base), InMemoryRecordManager("tickets")
    for wanted in (TICKETS[:3], TICKETS[1:]):
        index(wanted, manager, store, cleanup="full", key_encoder="sha256")
        assert {store.index[key] for key in store.index} == {x.page_content for x in wanted}


async def test_threads_and_tasks_may_write_and_search_at_once(store):
    def churn(number):
        store.add_texts([f"The disk {number} is full."], [{"number": number}], ids=["shared"])
        for found in store.similarity_search("full disk", 5):
            assert found.id != "shared" or str(found.metadata["number"]) in found.page_content
        store.delete(["shared"])

    with ThreadPoolExecutor(4) as pool:
        churning = pool.map(churn, range(16))
        await asyncio.gather(*(store.aadd_texts([text]) for text in make_sentences(8)))
        list(churning)
    assert len(store.index) == len(TICKETS) + 8
