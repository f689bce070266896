"""What `Index` and `Client` both do. Each test runs on either."""

import dataclasses
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy
import pytest
import unstale
from web import Server
from world import free_port, until


def test_a_search_gives_typed_hits(either, shop):
    hits = either.search("kettle", k=2, filters="source=shop")
    assert len(hits) == 2 and hits.problems == [] and hits.next_offset == 2
    hit = either.search("kettle", filters=["price=49", "chunk_type=identity"], context=1)[0]
    assert (hit.url, hit.fields["price"], hit.stale) == (shop.address("kettle"), 49, False)
    assert hit.last_scanned.utcoffset() == timedelta(0) and timedelta(0) <= hit.age < timedelta(hours=1)
    assert hit.text in hit.context and hit.text != hit.context
    assert dataclasses.asdict(hit)["link"].startswith(hit.url)


def test_a_sort_lists_pages_in_parts(either, shop):
    prices = sorted(product["price"] for product in shop.products.values())
    first = either.search(sort="price", filters="price>0", k=3)
    rest = either.search(sort="price", filters="price>0", k=100, offset=first.next_offset)
    assert [hit.fields["price"] for hit in first + rest] == prices and rest.next_offset is None


def test_a_misspelt_filter_is_a_problem(either):
    assert "prise" in either.search("kettle", filters="prise<5").problems[0]


def test_max_age_checks_the_origin_and_the_past_is_kept(either, shop):
    url, only = shop.address("kettle"), ["title=kettle", "chunk_type=identity"]
    [old] = either.search("kettle", filters=only)
    before = datetime.now()
    shop.products["kettle"]["price"] = 75
    until("the hit has aged", lambda: old.age > timedelta(milliseconds=5))
    assert either.search("kettle", filters=only, max_age=timedelta(milliseconds=1))[0].fields["price"] == 75
    assert either.search("kettle", filters=only, as_of=before)[0].fields["price"] == 49
    assert [checked.state for checked in either.check([old.id, "nonsense"])] == ["changed", "unknown"]

    [change] = either.changes(field="price", direction="rose", since=date(2020, 1, 1))
    assert (change.kind, change.url, change.fields["price"]) == ("changed", url, {"from": 49, "to": 75})
    assert old.id in change.retired and change.at > before.astimezone(timezone.utc) - timedelta(seconds=1)
    new, first = either.versions(url)
    assert new.until is None and either.compare(url, first.id, new.id).fields == change.fields


def test_pages_can_be_read(either, shop):
    url = shop.address("kettle")
    assert {page.url for page in either.pages(state="indexed")} >= set(map(shop.address, shop.products))
    assert [page.url for page in either.pages(containing="kettle")] == [url]
    last = either.outline(url).headings[-1]
    section = either.show(f"{url}#{last.anchor}")
    assert section.section == last.anchor and section.text.strip() in either.show(url).text
    assert "<main>" in either.show(url, format="html").text
    assert either.explain(url)[0].indexed
    with pytest.raises(unstale.NotFoundError):
        either.show(shop.address("toaster"))


def test_an_answer_is_streamed_and_cited(either):
    pieces = []
    answer = either.ask("kettle price", on_text=pieces.append)
    assert "".join(pieces) == answer.answer == either.ask("kettle price").answer
    assert {checked.state for checked in either.check(answer.citations)} == {"current"}
    assert str(answer).startswith(answer.answer) and str(answer).endswith(answer.citations[-1].link)


def test_the_status_is_typed(either):
    assert either.source_names() == ["shop", "pushed"]
    assert either.status().sources[0].pages == either.overview().sources[0].pages >= 7
    assert sum(either.history(timedelta(hours=1)).added) == either.activity().seq


def test_questions_come_from_dicts_or_a_file(either, tmp_path):
    (tmp_path / "questions.csv").write_text("text,relevant\nkettle,kettle\ntoaster,toaster\n")
    questions = [{"text": "kettle", "relevant": ["kettle"]}, {"text": "toaster", "relevant": "toaster"}]
    evaluation = either.evaluate(questions)
    assert evaluation.hit_at_5 == 0.5 and [miss.indexed for miss in evaluation.misses] == [False]
    assert either.evaluate(tmp_path / "questions.csv") == evaluation


def test_records_are_pushed_in_batches_and_listed_in_parts(either):
    stored_midway = []

    def records():
        for number in range(1, 1203):
            if number == 1100:
                stored_midway.append(either.status().sources[1].pages)
            broken = {1101: "no dict", 1102: {"id": 1102, "title": object()}}
            yield broken.get(number, {"id": number, "title": f"Mug {number}"})

    pushed = either.push_records("pushed", records())
    assert (pushed.added, pushed.failed, stored_midway) == (1200, 2, [1000])
    assert sorted(problem.split(":")[0] for problem in pushed.problems) == ["record 1101", "record 1102"]
    assert len({page.url for page in either.pages(source="pushed")}) == 1200
    numbers = [change.seq for change in either.changes(source="pushed", since="1d")]
    assert len(numbers) == 1200 and numbers == sorted(set(numbers))
    assert [change.seq for change in either.changes(source="pushed", newest=True)] == numbers[::-1]
    assert [change.seq for change in either.changes(after=numbers[-2])] == numbers[-1:]


def test_a_record_may_hold_python_values_and_be_deleted(either):
    record = {"id": 7, "title": "Mug", "price": Decimal("1.299"), "tags": {"b", "a"}, "weight": float("nan")}
    times = {"published": date(2026, 1, 2), "packed": numpy.datetime64("2026-01-03T04:05", "ns")}
    assert either.push_records("pushed", [record | times]).added == 1
    [page] = either.pages(source="pushed")
    assert (page.fields["price"], page.fields["tags"]) == (1.299, ["a", "b"]) and "weight" not in page.fields
    assert page.fields["published"].startswith("2026-01-02") and page.fields["packed"].startswith("2026-01-03T04:05")
    assert either.push_records("pushed", [[1], [2]]).failed == 2
    assert either.push_records("pushed", []).added == 0
    assert either.delete_record("pushed", 7).removed == 1
    with pytest.raises(unstale.NotFoundError):
        either.delete_record("pushed", 7)


def test_a_site_is_added_and_removed(either):
    site = Server(lambda request: f"<title>Zebras</title><main><h1>Zebras</h1><p>{'Zebras graze. ' * 30}</p></main>")
    report = either.add(f"{site.url}/", name="zoo", max_age=timedelta(hours=6), exclude="private/**")
    assert (report.added, report.sources[0].name, report.problems) == (1, "zoo", [])
    assert either.search("zebras", mode="keyword")[0].source == "zoo"
    assert either.status().sources[2].max_age_seconds == 6 * 3600
    assert either.remove("zoo").removed == 1 and either.search("zebras", mode="keyword") == []
    site.close()
    assert either.add(f"http://127.0.0.1:{free_port()}/", name="down").problems[0].startswith("down: ")
    assert [page.source for page in either.pages(failing=True)] == ["down"]


def test_a_sync_reports_what_changed_and_what_failed(either, shop):
    shop.rewrite("kettle")
    shop.add("toaster")
    report = either.sync()
    assert (report.added, report.changed, report.pages, report.problems) == (1, 2, 9, [])
    assert [source.name for source in report.sources] == ["shop", "pushed"] and either.sync("shop").changed == 0
    shop.products.clear()
    report = either.sync("shop")
    assert (report.removed, report.held) == (0, 8) and report.problems[0].startswith("shop: ")


def test_wrong_arguments_are_usage_errors(either):
    for call, named in [
        (lambda: either.search(""), "empty"),
        (lambda: either.search("a", k=0), "`k`"),
        (lambda: either.search("a", k=-1), "`k`"),
        (lambda: either.search("a", k=10**30), "`k`"),
        (lambda: either.search("a", mode="psychic"), "`mode`"),
        (lambda: either.search("a", max_age=600), "`max_age`"),
        (lambda: either.search("a", max_age=timedelta(seconds=-1)), "`max_age`"),
        (lambda: either.search("a", as_of="never"), "`as_of`"),
        (lambda: either.search("a", filters={"price": 5}), "filter"),
        (lambda: either.search("\ud800"), "cannot be read"),
        (lambda: either.search(object()), "object"),
        (lambda: list(either.pages(state="asleep")), "`state`"),
        (lambda: list(either.changes(after=1, since="1d")), "not both"),
        (lambda: either.evaluate(["a"]), "relevant"),
        (lambda: either.push_records("pushed", {"id": 1}), "iterable of dicts"),
        (lambda: either.push_records("shop", [{"id": 1}]), "not one of records"),
        (lambda: either.push_records("no/such", []), "no/such"),
        (lambda: either.sync("nothing"), "nothing"),
        (lambda: either.sync(5), "`sources`"),
        (lambda: either.request_check(), "`urls` or `source`"),
    ]:
        with pytest.raises(unstale.UsageError, match=named):
            call()
