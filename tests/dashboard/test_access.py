"""The token, a proxy with TLS, and what a refresh must leave alone."""

import subprocess

from playwright.sync_api import expect
from world import free_port, running

# Only what any proxy needs is set, so nginx buffers replies as it does by default.
NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}/body; proxy_temp_path {folder}/proxy; fastcgi_temp_path {folder}/fastcgi;
    uwsgi_temp_path {folder}/uwsgi; scgi_temp_path {folder}/scgi;
    server {{
        listen 127.0.0.1:{plain_port};
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {folder}/site.crt; ssl_certificate_key {folder}/site.key;
        location = /ready {{ return 200 ready; }}
        location /kb/ {{
            proxy_pass {upstream}/;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $remote_addr;
        }}
    }}
}}
"""


def test_a_token_that_is_set_later_is_asked_for_once_and_can_be_given_up(index, user):
    user.begin()
    expect(user.button("Check now")).to_be_visible()
    index.tables["[server]"] = {"token": "open-sesame"}
    index.command()
    expect(user.field("Token")).to_be_focused()
    for token, refusal in ("open sesame", "no spaces"), ("wrong", "not this index's token"):
        user.enter("Token", token)
        expect(user.page.get_by_role("alert")).to_contain_text(refusal)
    user.inspects("sign-in")
    user.enter("Token", " open-sesame ")
    user.button("Check now").click()
    expect(user.result).to_have_text("Checked shop: nothing has changed.")
    user.inspects("signed-in")

    other = user.page.context.new_page()
    other.goto(user.origin)
    other.get_by_role("button", name="Sign out").click()
    expect(other.locator("h1")).to_have_text("Sign in")
    expect(user.headline).to_have_text("Sign in")


def test_it_works_below_a_path_of_nginx_with_tls(index, shop, chat, user, tmp_path):
    index.tables["[server]"] = {"token": "open-sesame"}
    index.run("sync")
    user.serve("--allow-add")
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    subprocess.run([*certify.split(), "-keyout", "site.key", "-out", "site.crt"], cwd=tmp_path, check=True)
    port, plain_port, settings = free_port(), free_port(), tmp_path / "nginx.conf"
    settings.write_text(NGINX.format(folder=tmp_path, port=port, plain_port=plain_port, upstream=user.origin))
    with running(["nginx", "-e", "stderr", "-c", settings], f"http://127.0.0.1:{plain_port}/ready", tmp_path / "log"):
        user.origin = f"https://127.0.0.1:{port}/kb"
        user.open("ask")
        user.enter("Token", "open-sesame")
        user.enter("Question", "What does the team plan cost?")
        user.sees("costs $49", "Writing")
        chat.gate.set()
        user.sees("covers ten machines")
        user.open("add")
        user.enter("Address", shop.address("more/"))
        user.sees("not a public host")
        user.daemon.close()
        user.sees("The server is away")


def test_a_refresh_keeps_the_focus_and_the_selection_and_the_theme_is_remembered(index, shop, user):
    user.begin()
    page = user.page
    user.button("Week").press("Enter")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('h1'))")
    shop.add("bench")
    index.run("sync")
    user.sees("7 pages", "7 added")
    expect(user.button("Week")).to_be_focused()
    expect(user.button("Week")).to_have_attribute("aria-pressed", "true")
    assert page.evaluate("getSelection().toString()").strip() == "Every source is within its promise"

    other_theme = "rgb(246, 247, 245)" if user.is_on_a_phone else "rgb(14, 19, 18)"
    user.button("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", other_theme)
