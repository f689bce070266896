"""The dashboard's pure modules, called in the browser."""

import pytest
from user import User

MARKDOWN = {
    "a *b* **c** ~~d~~ `e*f*`": "<p>a <em>b</em> <strong>c</strong> <s>d</s> <code>e*f*</code></p>",
    r"snake_case_name, 2 * 3 * 4, \<b> [7]": "<p>snake_case_name, 2 * 3 * 4, &lt;b&gt; [7]</p>",
    "``a ` b``": "<p><code>a ` b</code></p>",
    "[a](https://example.com/b_(c))": '<p><a href="https://example.com/b_(c)" target="_blank" rel="noreferrer">a</a></p>',
    "[a](javascript:alert(1)) ![b](https://example.com/b.png)": "<p>a b</p>",
    "3. a\n   - b\n4. c": '<ol start="3"><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>',
    "    - a\n    - b": "<ul><li><p>a</p></li><li><p>b</p></li></ul>",
    "> # a\n> b": "<blockquote><h3>a</h3><p>b</p></blockquote>",
    "```py\n# a\n\n*b*": "<pre># a\n\n*b*</pre>",
}
FILTERS = {
    "price<100, language=en": ["price<100", "language=en"],
    "price>=1 and price<=2; a!=b": ["price>=1", "price<=2", "a!=b"],
    "source in docs,blog, colour not in red": ["source in docs,blog", "colour not in red"],
    "title='a, b=c', brand=O'Neil, maker=D'Arcy and sons": ["title='a, b=c'", "brand=O'Neil", "maker=D'Arcy and sons"],
}
RENDER = """async (text) => {
    const [{render}, {markdown}] = await Promise.all([import("./assets/dom.js"), import("./assets/text/markdown.js")]);
    const box = document.createElement("div");
    render(box, [markdown(text)]);
    return box.firstChild.innerHTML;
}"""


@pytest.fixture
def page(browser, index):
    index.sources = []
    user = User(browser.new_page(), index, is_on_a_phone=False)
    with user.daemon:
        user.serve()
        user.open()
        yield user.page
        user.page.close()


def test_markdown_is_shown_and_no_text_is_too_deep_for_it(page):
    assert {text: page.evaluate(RENDER, text) for text in MARKDOWN} == MARKDOWN
    for opener in "> ", "- ", "[", "**a ", "` ``", "[a](":
        assert "end" in page.evaluate(RENDER, opener * 20_000 + "end"), opener


def test_filters_are_split_only_between_them(page):
    split = "async (typed) => (await import('./assets/text/filters.js')).splitFilters(typed)"
    assert {typed: page.evaluate(split, typed) for typed in FILTERS} == FILTERS
