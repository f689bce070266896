"""Each kind of trouble is the first thing that the dashboard shows, with the button that helps."""

import json
import re

from playwright.sync_api import expect
from web import Refused, Server

ALL_IS_WELL = "Every source is within its promise"


def lose_pages(index, shop, count):
    """Gives the shop more products, and takes them down once they are indexed. Returns their names."""
    names = [shop.add(f"item{number}", sections=1) for number in range(count)]
    index.run("sync")
    for name in names:
        del shop.products[name]
    return names


def test_a_site_that_stops_turns_the_headline_amber(index, shop, user):
    user.begin()
    expect(user.headline).to_have_text(ALL_IS_WELL)
    user.inspects("overview")
    shop.close()
    user.button("Check now").click()
    expect(user.headline).to_have_text("shop is unreachable")
    trouble = user.page.locator(".trouble.warn")
    expect(trouble).to_contain_text(re.compile(r"refuses connections.*Since.*last good text is served.*Next try"))
    expect(user.button("Try again now")).to_be_in_viewport()
    expect(user.result).to_contain_text("6 pages failed")
    expect(user.main).not_to_contain_text(re.compile("100% fresh|os error"), use_inner_text=True)
    user.inspects("unreachable")

    user.link("6 failing").click()
    expect(user.page.get_by_role("row").filter(has_text="Walnut desk")).to_contain_text(
        re.compile(f"{shop.address('desk')}.*refuses connections")
    )
    expect(user.link("1 problem")).to_be_visible()
    user.inspects("pages-failing")


def test_pages_that_were_never_read_are_listed_as_failing(index, shop, user):
    index.run("sync")
    shop.spared += ["", "pricing", *shop.products]
    shop.status = 500
    shop.add("bench")
    user.begin(status=3)
    expect(user.headline).to_have_text("1 page of shop cannot be checked")
    user.sees("Searches do not find")
    user.link("See the pages").click()
    expect(user.page.locator("tbody a")).to_have_text([shop.address("bench")])


def test_pages_past_withhold_after_are_said_to_be_hidden_until_the_site_is_back(index, shop, user):
    index.sources[0] |= {"max_age": "2s", "withhold_after": "3s"}
    index.run("sync")
    shop.status = 500
    user.serve()
    user.open()
    expect(user.headline).to_have_text("6 pages of shop are hidden from search")
    user.inspects("hidden")
    user.open("search?q=walnut")
    user.sees("Nothing matches", "6 pages of shop are hidden from search", "not been confirmed for 3 s")
    user.inspects("search-hidden")
    user.open(f"page?url={shop.address('desk')}")
    user.sees("hidden until a check succeeds")
    expect(user.main).not_to_contain_text("is served")
    user.inspects("page-hidden")
    user.open()
    shop.status = None
    expect(user.headline).to_have_text(ALL_IS_WELL)


def test_a_failing_embedder_is_shown_beside_results_and_tried_again(index, embedder, user):
    embedder.down = True
    user.begin(status=3)
    expect(user.headline).to_have_text("The embedder is failing")
    user.sees("out of credit", "found only by its exact words")
    user.inspects("embedder")
    user.open("search?q=walnut&mode=vector")
    user.sees("Nothing matches", "The embedder is failing", "out of credit")
    user.open()
    user.button("Try again now").click()
    expect(user.result).to_contain_text(re.compile("did not work.*out of credit", re.S))
    embedder.down = False
    user.page.keyboard.press("Enter")
    expect(user.headline).to_have_text(ALL_IS_WELL)


def test_held_pages_are_looked_through_and_go_only_once_their_site_confirms_it(index, shop, user):
    lost = lose_pages(index, shop, 12)
    user.begin(status=3)
    expect(user.headline).to_have_text("12 pages of shop seem to be gone")
    expect(user.link("12 held")).to_be_visible()
    expect(user.main).not_to_contain_text("--accept-removals")
    user.inspects("held")
    user.link("Review 12 held pages").click()
    expect(user.page.locator("tbody tr")).to_have_count(12)
    user.inspects("held-pages")
    user.enter("Title or address contains", "ITEM1")
    expect(user.page.locator("tbody a")).to_have_count(3)

    shop.status = 500
    user.button("Remove 12 held pages").click()
    expect(user.button("Cancel")).to_be_focused()
    user.inspects("consent")
    user.agree()
    expect(user.result).to_contain_text(re.compile("Nothing was removed. 12 pages are still held.*HTTP 500", re.S))

    shop.status, shop.slow = None, lost[-1:]
    user.button("Remove 12 held pages").click()
    user.agree()
    user.sees("Checking pages: 11 of 12")
    user.page.reload()
    expect(user.button("Removing…")).to_be_disabled()
    user.inspects("consent-running")
    shop.gate.set()
    expect(user.result).to_have_text("Removed 12 pages.")
    user.sees("No removal is held")


def test_a_refused_edit_and_a_paused_source_are_shown(index, user):
    user.begin("--allow-add")
    file = index.folder / "unstale.toml"
    file.write_text(file.read_text() + "max_age = soon\n")
    expect(user.headline).to_have_text("An edit of unstale.toml was refused")
    user.sees("must be quoted", "from before the edit are in force")
    user.inspects("refused-edit")
    index.tables["[server]"] = {"token": "two words"}
    index.command()
    user.sees("no spaces")

    del index.tables["[server]"]
    index.sources = []
    index.command()
    expect(user.headline).to_have_text("shop is paused")
    user.sees("Searches still find its 6 pages")
    user.inspects("paused")
    user.button("Remove source").click()
    user.agree()
    expect(user.result).to_have_text("Removed shop and its 6 pages.")
    expect(user.headline).to_have_text("Add your first site")


def test_a_sink_and_a_receiver_that_refuse_are_named(index, user):
    def refuse(_):
        raise Refused(403, {"status": {"error": "the key has expired"}})

    server = Server(refuse)
    index.sinks = [{"name": "vectors", "kind": "qdrant", "url": server.url, "collection": "chunks"}]
    index.tables["[[notify]]"] = {"url": server.url}
    user.begin(status=3)
    expect(user.headline).to_have_text("The sink vectors is 6 pages behind")
    user.sees("the key has expired", f"6 events could not be sent to {server.url}", "6 events behind")
    user.inspects("sink")
    server.close()


def test_records_that_are_overdue_damaged_or_missing_are_named(index, user):
    old = {"id": "a", "title": "Oak desk", "scraped_at": "2020-01-01T00:00:00Z"}
    (index.folder / "old.jsonl").write_text(json.dumps(old) + "\n")
    (index.folder / "torn.jsonl").write_text(
        '{"id": "a", "title": "Elm desk"}\n{"id": "b", "ti\n{"id": "c", "title": "Ash"}\n'
    )
    index.sources = [{"name": name, "path": f"{name}.jsonl"} for name in ("old", "torn", "absent")]
    user.begin(status=3)
    user.sees("1 page of old is overdue", "torn needs attention", "torn.jsonl:2", "Nothing of absent is indexed")
    user.inspects("records")
    (index.folder / "absent.jsonl").write_text('{"id": "a", "title": "Pine desk"}\n')
    expect(user.main).not_to_contain_text("Nothing of absent is indexed")


def test_a_server_that_stops_is_said_to_be_away_until_it_is_back(user):
    user.begin()
    expect(user.headline).to_have_text(ALL_IS_WELL)
    user.daemon.close()
    user.sees("The server is away", "keeps trying")
    expect(user.headline).to_have_text("The index's state is unknown")
    user.inspects("away")
    user.link("Pages").click()
    user.sees("Loading")
    user.serve()
    expect(user.link("Walnut desk")).to_be_visible()
    expect(user.main).not_to_contain_text("away")
