"""Beginning with nothing, adding and removing sites, and sources that are not sites."""

import json
import os
import subprocess
from pathlib import Path

import psycopg
from playwright.sync_api import expect
from postgres import new_database


def test_a_site_is_added_with_live_progress_and_removed(index, shop, user):
    index.sources, shop.slow = [], ["desk"]
    user.serve("--allow-add")
    user.open()
    expect(user.field("Address")).to_be_focused()
    user.inspects("welcome")
    user.enter("Address", str(index.folder))
    expect(user.page.get_by_role("alert")).to_contain_text("Give a web address")
    user.field("Name (optional)").fill("my shop")
    user.field("No page goes unchecked for more than").select_option("An hour")
    user.enter("Address", f"{shop.url}/")
    expect(user.headline).to_have_text("my shop")
    user.sees("Checking pages: 5 of 6")
    user.inspects("source-reading")
    shop.gate.set()
    user.sees("See its 6 pages", "within 1 h", "Walnut desk")
    expect(user.page.get_by_role("progressbar")).to_have_count(0)
    user.inspects("source")

    user.button("Remove source").click()
    user.button("Cancel").click()
    expect(user.button("Remove source")).to_be_focused()
    user.button("Remove source").click()
    user.agree()
    expect(user.result).to_have_text("Removed my shop and its 6 pages.")
    expect(user.headline).to_have_text("Add your first site")


def test_without_the_flag_the_command_that_is_shown_adds_the_site_to_this_index(index, shop, user, tmp_path):
    index.sources = []
    index.folder = tmp_path / "it's my $HOME"
    index.folder.mkdir()
    user.serve()
    user.open()
    user.field("Address").fill(f"{shop.url}/?a=1&b=2")
    command = user.page.locator("pre").first
    expect(command).to_contain_text("b=2")
    user.sees("serve --allow-add")
    user.inspects("welcome-command")
    path = f"{Path(os.environ['UNSTALE_BIN']).parent}:{os.environ['PATH']}"
    subprocess.run(["sh", "-c", command.inner_text()], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    expect(user.headline).to_have_text("Every source is within its promise")
    user.page.locator("h3 a").click()
    user.sees("How to remove it")
    expect(user.button("Remove source")).to_have_count(0)


def test_a_table_is_followed_into_a_real_sink(index, user):
    database = new_database()
    with psycopg.connect(database, autocommit=True) as table:
        table.execute("CREATE TABLE stock (sku text PRIMARY KEY, name text, price numeric, currency text)")
        table.execute("INSERT INTO stock VALUES ('D1', 'Walnut desk', 349, 'EUR')")
        index.sources = [{"name": "stock", "url": database, "table": "public.stock"}]
        index.sinks = [{"name": "vectors", "kind": "pgvector", "url": database, "collection": "chunks"}]
        user.begin()
        user.sees("Every source is within its promise", "behind its stream", "up to date")
        expect(user.button("Check now")).to_have_count(0)
        user.inspects("stream")
        user.link("stock").click()
        user.sees("the PostgreSQL table public.stock")
        user.link("Walnut desk").click()
        user.sees("Price in EUR")
        table.execute("UPDATE stock SET price = 299")
        expect(user.page.locator("ins").first).to_have_text("299")


def test_thousands_of_records_are_read_a_screen_at_a_time_and_back_keeps_the_place(index, user):
    records = ({"id": f"r{number}", "title": f"Part {number}", "price": number} for number in range(3000))
    (index.folder / "parts.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    index.sources = [{"name": "parts", "path": "parts.jsonl"}]
    index.tables["[embedder]"] = {"kind": "none"}
    user.begin(screen="changes")
    page = user.page
    user.button("Show more").click()
    expect(page.get_by_role("article")).to_have_count(50)
    link = page.locator("article h2 a").nth(40)
    link.scroll_into_view_if_needed()
    place, title = page.evaluate("scrollY"), link.inner_text()
    link.press("Enter")
    expect(user.headline).to_have_text(title)
    assert page.evaluate("scrollY") == 0 < place
    page.go_back()
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == place

    user.link("Pages").click()
    expect(page.locator("tbody tr")).to_have_count(50)
    assert page.evaluate("scrollY") == 0
    user.button("Show more").click()
    expect(page.locator("tbody tr")).to_have_count(100)
    user.enter("Title or address contains", "part 2999")
    expect(page.locator("tbody a")).to_have_text(["Part 2999"])
    expect(page.locator("tbody time").first).to_be_visible()
