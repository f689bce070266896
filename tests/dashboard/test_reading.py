"""Asking, searching, a page's story, the change log and standing questions."""

import json
import re

from playwright.sync_api import expect

QUESTION = "What does the team plan cost?"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def reprice(shop, old, new):
    title, body = shop.articles["pricing"]
    shop.articles["pricing"] = (title, body.replace(old, new))


def test_an_answer_is_streamed_and_its_citation_opens_at_its_section(shop, chat, user):
    user.begin(screen="ask")
    expect(user.field("Question")).to_be_focused()
    user.page.keyboard.type(f"{QUESTION}\n")
    answer = user.page.get_by_role("article").first
    expect(answer.locator("strong")).to_have_text("$49")
    user.sees("Writing")
    chat.gate.set()
    expect(user.link("Citation 1: Pricing")).to_have_attribute("href", shop.address("pricing#team"))
    expect(answer.get_by_role("listitem")).to_contain_text(re.compile("confirmed (just now|.* ago)"))
    user.inspects("ask")
    user.link("As indexed").click()
    user.sees("The section, as indexed", "covers ten machines")
    expect(user.main).not_to_contain_text("fifty gigabytes")
    user.button("Show the whole page").click()
    expect(user.page.get_by_role("columnheader", name="Buildings")).to_be_visible()

    user.page.go_back()
    user.sees("covers ten machines")
    chat.ending = None
    user.enter("Question", QUESTION)
    expect(answer.get_by_role("alert")).to_contain_text("The answer failed")


def test_search_filters_sorts_groups_and_hands_over_to_ask(shop, user):
    user.begin()
    expect(user.headline).to_contain_text("Every source")
    user.page.keyboard.press("/")
    expect(user.field("Words")).to_be_focused()
    titles = user.page.locator("article h2")
    user.page.keyboard.type("walnut")
    user.page.keyboard.press("Tab")
    user.page.keyboard.type("price<100, language=en\n")
    expect(titles).to_have_count(2)
    if user.is_on_a_phone:
        user.page.get_by_text("Source, order and more").click()
    user.field("Order").select_option("price, highest first")
    expect(titles).to_have_text(["Walnut stool", "Walnut lamp"])
    user.inspects("search-products")
    user.field("One result for each").select_option("Passage")
    user.field("Order").select_option("Best match")
    expect(titles.filter(has_text="Walnut lamp").nth(1)).to_be_visible()
    user.field("One result for each").select_option("Page")
    user.enter("Filters", "prise<100")
    user.sees("a field prise")
    user.field("Words").fill("")
    user.enter("Filters", "price>100")
    expect(titles).to_have_text(["Walnut desk", "Walnut shelf"])

    user.field("Filters").fill("")
    user.enter("Words", QUESTION)
    best = user.page.get_by_role("article").first
    expect(best.locator("li code")).to_have_text("larder login")
    expect(best).not_to_contain_text(re.compile("[`*]|## "))
    user.inspects("search")
    user.button("Ask this").click()
    expect(user.page.locator("blockquote").first).to_contain_text("costs $49")
    user.inspects("ask-quoting")


def test_a_check_of_a_page_shows_its_new_version_and_any_two_are_compared(index, shop, user):
    index.run("sync")
    shop.products["desk"]["price"] = 299
    user.begin(screen=f"page?url={shop.address('desk')}")
    user.sees("2 versions", "Next check", "Price in EUR")
    shop.products["desk"]["price"], shop.slow = 275, ["desk"]
    user.button("Check now").press("Enter")
    expect(user.button("Checking…")).to_be_focused()
    shop.gate.set()
    expect(user.result).to_have_text("Checked this page: it has changed.")
    expect(user.page.locator(".fields")).to_have_text("price 299 → 275")
    expect(user.page.get_by_role("img", name="349, then 299, then 275")).to_be_visible()
    user.inspects("page")
    user.field("Compare").select_option(index=2)
    expect(user.page.locator(".fields")).to_have_text("price 349 → 275")


def test_a_missing_page_is_explained_by_the_source_that_is_nearest(index, shop, user):
    (index.folder / "notes").mkdir()
    (index.folder / "notes/a.md").write_text("# Notes\n\nThe kettle is on the second floor, beside the stairs.")
    index.sources = [{"name": "notes", "path": "notes"}, index.sources[0] | {"exclude": ["/private/**"]}]
    user.begin(screen="pages")
    expect(user.link("Walnut desk")).to_be_visible()
    user.page.get_by_text("Is a page missing?").click()
    user.inspects("pages")
    user.enter("Its address", shop.address("private/plans"))
    expect(user.page.locator("h2:visible")).to_have_text(["Why shop does not have it"])
    user.sees("/private/**")
    user.inspects("page-missing")
    user.open("page?url=https://docs.example.com/guide/")
    user.link("Add it as a site").click()
    expect(user.field("Address")).to_have_value("https://docs.example.com/guide/")


def test_changes_are_narrowed_and_new_ones_are_announced(index, shop, user):
    index.run("sync")
    shop.products["desk"]["price"], shop.products["lamp"]["price"] = 299, 59
    del shop.products["stool"]
    reprice(shop, "ten machines", "twelve machines")
    user.begin(screen="changes")
    pricing = user.page.get_by_role("article").filter(has_text="Pricing").first
    expect(pricing.locator("del, ins")).to_have_text(["ten", "twelve"])
    user.inspects("changes")
    titles = user.page.locator("article h2")
    user.field("Kind").select_option("Removed")
    expect(titles).to_have_text(["Walnut stool"])
    user.page.get_by_text("Its last text").click()
    expect(user.page.locator("article .prose")).to_contain_text("89")
    user.field("Kind").select_option("All")
    user.field("Source").select_option("shop")
    user.enter("Field that changed", "price")
    expect(titles).to_have_count(2)
    user.field("Its value").select_option("Fell")
    expect(titles).to_have_text(["Walnut desk"])

    shop.products["shelf"]["price"] = 99
    index.run("sync")
    user.button("Show new changes").click()
    expect(titles).to_have_text(["Walnut shelf", "Walnut desk"])


def test_a_standing_question_shows_its_answer_and_when_that_stops_holding(index, shop, user):
    index.tables["[[watch]]"] = {"name": "team-price", "query": QUESTION, "expect": "$49"}
    user.begin(screen="questions")
    user.sees("says “$49”", "its answer has not changed", "covers ten machines")
    reprice(shop, "$49", "$75")
    index.run("sync", status=0)
    user.sees("does not say “$49”", "its answer changed", "costs $75")
    user.inspects("questions")
    user.link("1 problem").click()
    expect(user.headline).to_have_text("The answer to team-price is not as expected")
    user.inspects("watch")


def test_fetched_text_is_never_markup(index, user):
    index.sources = [{"name": "<b>feed", "path": "feed.jsonl"}, {"name": "notes", "path": "notes"}]
    index.tables["[[watch]]"] = {"name": "<b>watch", "query": "desk for the study"}
    (index.folder / "notes").mkdir()
    links = f"[one](javascript:alert(3)) [two](data:text/html,x) ![three]({user.origin}/x.png)"
    (index.folder / "notes/a.md").write_text(f"# Desk\n\nA desk for the study. {links} `{MARKUP}`")
    escaped = MARKUP.replace("<", "&lt;")
    for word in ("walnut", "oak"):
        record = {"id": "a", "title": escaped, "description": f"A desk of {word} for the study. {escaped} Two drawers."}
        (index.folder / "feed.jsonl").write_text(json.dumps(record | {"<b>maker": f"<b>{word}"}))
        index.run("sync")
    user.serve()

    def is_only_text(text):
        user.sees(text)
        assert user.main.locator("img, script, b, a:not([href^='#/'])").count() == 0

    for screen in "", "source?name=<b>feed":
        user.open(screen)
        is_only_text("<b>feed")
    for screen in "changes", "pages", "page?url=record://%253Cb%253Efeed/a", "questions", "search?q=desk+study":
        user.page.goto("about:blank")
        user.open(screen)
        is_only_text(MARKUP)
    user.button("Ask this").click()
    expect(user.page.get_by_role("list", name="Citations")).to_be_visible()
    is_only_text(MARKUP)
