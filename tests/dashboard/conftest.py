"""Each test runs twice: on SQLite in a wide, light window, and on PostgreSQL on a dark phone."""

import random
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from postgres import new_database
from stand_ins import Chat, Site
from user import User

WINDOWS = {
    "sqlite": {"viewport": {"width": 1200, "height": 800}, "color_scheme": "light"},
    "postgres": {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark", "has_touch": True},
}
PRICING = """<p>Larder keeps copies of your servers and laptops, and gives any file back as it was on any day.</p>
<h2 id="team">The team plan</h2><p>The team plan costs <b>$49</b> a month. It covers ten machines.</p>
<ul><li>Run <code>larder login</code> on each.</li><li>Support answers on working days.</li></ul>
<h2 id="solo">For one person</h2><p>One machine and fifty gigabytes are free, for as long as you like.</p>
<table><tr><th>Region</th><th>Buildings</th></tr><tr><td>North</td><td>Three</td></tr></table>"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def shop():
    """Four products, a page of prices, and the start page."""
    site = Site(random.Random(0))
    for name, price in ("desk", 349), ("lamp", 49), ("stool", 89), ("shelf", 120):
        site.products[site.add(name, price, sections=2)]["title"] = f"Walnut {name}"
    site.articles["pricing"] = ("Pricing", PRICING)
    yield site
    site.close()


@pytest.fixture
def chat(index):
    chat = Chat("The team plan costs **$49** a month ", "and covers ten machines [1].")
    index.tables["[llm]"] = chat.settings
    yield chat
    chat.close()


@pytest.fixture(params=WINDOWS)
def user(request, browser, index):
    """Fails if a script throws or opens an alert, if the page's policy is broken, or if a request leaves this machine."""
    if request.param == "postgres":
        index.tables["[store]"] = {"url": new_database()}
    context = browser.new_context(**WINDOWS[request.param], ignore_https_errors=True)
    faults = []
    context.on("weberror", lambda it: faults.append(it.error))
    context.on("dialog", lambda it: (faults.append(it.message), it.dismiss()))
    context.on("console", lambda it: "Content Security Policy" in it.text and faults.append(it.text))
    context.on("request", lambda it: urlsplit(it.url).hostname == "127.0.0.1" or faults.append(it.url))
    user = User(context.new_page(), index, is_on_a_phone=request.param == "postgres")
    with user.daemon:
        yield user
        context.close()
    assert not faults
