"""A real browser on the dashboard."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from world import until

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog.message))
        page.on("request", lambda request: faults.extend([] if "//127.0.0.1:" in request.url else [request.url]))
        yield page
        assert not faults


def test_a_page_whose_title_and_text_are_markup_stays_text_in_every_view(index, page):
    index.sources = [{"name": "<b>feed", "path": "feed.jsonl"}]
    escaped = MARKUP.replace("<", "&lt;")
    for word in ("walnut", "oak"):
        record = f'{{"id": "a", "title": "{escaped}", "description": "A desk of {word} for the study. {escaped} It has two drawers."}}'
        (index.folder / "feed.jsonl").write_text(record)
        index.run("sync")
    assert MARKUP in index.export()[0]["title"]
    with index.serving() as origin:
        for view in ["", "changes", "pages", "page?url=record://%253Cb%253Efeed/a", "search?q=desk"]:
            page.goto("about:blank")
            page.goto(f"{origin}/#/{view}")
            expect(page.locator("main")).to_contain_text(MARKUP if view else "<b>feed")
            assert page.locator("main img, main script, main b").count() == 0
        page.get_by_role("link", name="Changes").click()
        assert [page.locator(tag).first.inner_text().strip() for tag in ("del", "ins")] == ["walnut", "oak"]


def test_the_token_the_keyboard_check_now_and_consent(index, shop, page):
    for _ in range(10):
        shop.add()
    shop.products[shop.add("desk", price=49)]["title"] = "Walnut desk"
    index.tables["[server]"] = {"token": "open-sesame"}
    index.run("sync")
    with index.serving() as origin:
        page.goto(origin)
        for token, heading in ("wrong", "needs its token"), ("open-sesame", "Every source is within its promise"):
            expect(page.get_by_label("token")).to_be_focused()
            page.keyboard.type(token)
            page.keyboard.press("Enter")
            expect(page.locator("main")).to_contain_text("not the token" if token == "wrong" else heading)

        page.keyboard.press("/")
        expect(page.get_by_label("Question")).to_be_focused()
        page.keyboard.type("walnut desk\tprice=49\n")
        page.get_by_role("link", name="Walnut desk").first.click()
        expect(page.locator("main")).to_contain_text("Its next check")
        shop.products["desk"]["price"] = 75
        page.get_by_role("button", name="Check now").click()
        until("the new price is stored", lambda: any(chunk["fields"].get("price") == 75 for chunk in index.export()))

        shop.products = dict(list(shop.products.items())[12:])
        page.get_by_role("link", name="Overview").click()
        expect(page.locator("h1")).to_contain_text("Every source")
        page.get_by_role("button", name="Check now").click()
        page.get_by_role("button", name="Remove 12 held pages").click()
        expect(page.get_by_role("status")).to_have_text("Removed 12 pages")


def test_no_view_is_wider_than_a_phone_and_the_theme_switches(index, page):
    index.run("sync")
    page.set_viewport_size({"width": 360, "height": 700})
    with index.serving() as origin:
        for view, heading in [
            ("", "Every source"),
            ("changes", "Changes"),
            ("pages", "Pages"),
            ("search?q=shop", "Search"),
        ]:
            page.goto(f"{origin}/#/{view}")
            expect(page.locator("h1")).to_contain_text(heading)
            assert page.locator("html").evaluate("root => root.scrollWidth") <= 360, view
        assert page.locator("header img").evaluate("icon => icon.naturalWidth") > 0
        expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 245)")
        page.get_by_label("light and dark").click()
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 19, 18)")
