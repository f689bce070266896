//! Against a real Chromium.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};
use unstale_net::browser::{Browser, RenderError, Rendered};

use crate::cookies::{jar, session};
use crate::site::{PATIENCE, Site, html, reply, silence, until};

/// One browser at a time, so that a small machine times no test out. `None` where there is no browser.
async fn turn() -> Option<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::const_new(());
    let path = std::env::var_os("PATH").unwrap_or_default();
    if std::env::split_paths(&path).any(|folder| folder.join("chromium").is_file()) {
        return Some(TURN.lock().await);
    }
    assert!(std::env::var_os("UNSTALE_TEST_SERVICES").is_none(), "chromium is not on PATH");
    eprintln!("skipped: chromium is not on PATH");
    None
}

/// A page that is empty until `script` calls `show`.
fn app(script: &str) -> String {
    let show = "const show = (text) => { root.innerHTML = '<p>' + text + '</p>' + 'filler '.repeat(40) }";
    format!("<div id=root></div><script>{show}; {script}</script>")
}

async fn render(browser: &Browser, site: &Site, path: &str) -> Result<Rendered, RenderError> {
    browser.render(&site.url(path), &[], None, true).await
}

#[tokio::test]
async fn a_page_is_read_as_its_scripts_leave_it() {
    let Some(_turn) = turn().await else { return };
    let site = Site::start(|seen| match seen.path.as_str() {
        "/data" => html(&app("fetch('/echo', {method: 'POST', body: 'Café 東京'}).then(r => r.text()).then(show)")),
        "/echo" => reply(200, "", &seen.body),
        "/dialog" => html(&app("alert('hello'); setTimeout(() => show('after ' + 2 * 3), 900)")),
        "/shadow" => html(&app("show('light'); root.attachShadow({mode: 'open'}).innerHTML = '<h1>dark</h1><slot>'")),
        "/text" => html(&app("show('&lt;b&gt;\\ud800')")),
        "/moves" => html(&app("location = '/data'")),
        "/broken" => html(&app("fetch('/down?key=hunter2').then(() => show('Something went wrong'))")),
        _ => reply(503, "", ""),
    })
    .await;
    let browser = Browser::new(PATIENCE, None);
    for (path, ends_at, shown) in [
        ("/data", "/data", "<p>Café 東京</p>"),
        ("/dialog", "/dialog", "<p>after 6</p>"),
        ("/shadow", "/shadow", "<h1>dark</h1><p>light</p>"),
        ("/text", "/text", "<p>&lt;b&gt;\u{fffd}</p>"),
        ("/moves", "/data", "<p>Café 東京</p>"),
    ] {
        let page = render(&browser, &site, path).await.unwrap();
        assert!(page.html.contains(shown), "{path}: {}", page.html);
        assert_eq!((page.url.path(), page.failed_data), (ends_at, None));
    }
    assert_eq!(render(&browser, &site, "/broken").await.unwrap().failed_data.unwrap(), "/down: answered 503");
    assert!(render(&browser, &site, "/down").await.unwrap_err().to_string().contains("503"));
    browser.close().await;
}

#[tokio::test]
async fn a_page_has_its_sources_credentials_and_the_next_page_has_none() {
    let Some(_turn) = turn().await else { return };
    let page = html(&app("fetch('/api').then(() => show('done'))"));
    let site = Site::start(move |seen| if seen.path == "/api" { reply(200, "", "") } else { page.clone() }).await;
    let (browser, (_file, cookies)) = (Browser::new(PATIENCE, None), jar(session("k1")));
    browser.render(&site.url("/"), &[("X-Key".into(), "k2".into())], Some(&cookies), true).await.unwrap();
    render(&browser, &site, "/").await.unwrap();
    browser.close().await;
    let seen = site.seen();
    let sent: Vec<_> = seen.iter().map(|seen| (seen.header("cookie"), seen.header("x-key"))).collect();
    assert_eq!(sent, [(Some("sid=k1"), Some("k2")), (Some("sid=k1"), Some("k2")), (None, None), (None, None)]);
}

#[tokio::test]
async fn a_page_cannot_reach_another_private_address() {
    let Some(_turn) = turn().await else { return };
    let other = Site::always(reply(200, "Access-Control-Allow-Origin: *", "internal")).await;
    let there = other.url("/");
    let script = format!(
        "const there = '{there}'; new WebSocket(there.replace('http', 'ws')); navigator.sendBeacon(there);
         new Worker(URL.createObjectURL(new Blob([`fetch('${{there}}')`]))); window.open(there);
         Promise.allSettled([fetch(there), fetch('/away')]).then(all => show(all.map(it => it.status)))"
    );
    let page = format!("<img src={there}><iframe src={there}></iframe><script src={there}></script>{}", app(&script));
    let away = reply(302, &format!("Location: {there}"), "");
    let site = Site::start(move |seen| if seen.path == "/away" { away.clone() } else { html(&page) }).await;
    let browser = Browser::new(PATIENCE, None);
    assert!(render(&browser, &site, "/").await.unwrap().html.contains("<p>rejected,rejected</p>"));
    assert!(render(&browser, &site, "/away").await.unwrap_err().to_string().contains("private address"));
    browser.close().await;
    assert!(other.seen().is_empty(), "{:?}", other.seen());
}

#[tokio::test]
async fn a_script_that_never_ends_costs_one_page() {
    let Some(_turn) = turn().await else { return };
    let site = Site::start(|seen| html(&app(if seen.path == "/spin" { "for (;;) {}" } else { "show(6 * 7)" }))).await;
    let browser = Browser::new(Duration::from_secs(15), None);
    assert!(render(&browser, &site, "/spin").await.unwrap_err().to_string().contains("`timeout`"));
    assert!(render(&browser, &site, "/").await.unwrap().html.contains("<p>42</p>"));
    browser.close().await;
}

#[tokio::test]
async fn four_pages_load_at_once_and_a_cancelled_one_frees_its_tab() {
    let Some(_turn) = turn().await else { return };
    let site = Site::always(silence()).await;
    let browser = Arc::new(Browser::new(PATIENCE, None));
    let start = |page: usize| {
        let (browser, url) = (browser.clone(), site.url(&format!("/{page}")));
        tokio::spawn(async move { browser.render(&url, &[], None, true).await })
    };
    let pages: Vec<_> = (0..7).map(start).collect();
    until("four pages are asked for", || site.seen().len() >= 4).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(site.seen().len(), 4);
    pages[site.seen()[0].path[1..].parse::<usize>().unwrap()].abort();
    until("a fifth page is asked for", || site.seen().len() == 5).await;
    pages.iter().for_each(|page| page.abort());
    browser.close().await;
}

/// These watch a second copy of the test program, which renders one page, from outside.
#[cfg(target_os = "linux")]
mod lifetime {
    use std::path::Path;
    use std::process::Stdio;
    use std::sync::atomic::{AtomicBool, Ordering};

    use tokio::process::Command;

    use super::*;

    #[tokio::test]
    #[ignore = "the program that the tests beside it start"]
    async fn renderer() {
        let Ok(url) = std::env::var("PAGE_TO_RENDER") else { return };
        let browser = Browser::new(PATIENCE, None);
        println!("{:?}", browser.render(&url.parse().unwrap(), &[], None, true).await);
        browser.close().await;
    }

    fn renderer_of(site: &Site, folder: &Path) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["browser::lifetime::renderer", "--exact", "--ignored", "--nocapture"]);
        command.env("PAGE_TO_RENDER", site.url("/").as_str()).env("TMPDIR", folder);
        command.stdout(Stdio::piped()).process_group(0).kill_on_drop(true);
        command
    }

    /// The processes whose command line names `folder`, as every one of a browser with its profile there does.
    fn processes(folder: &Path) -> Vec<(i32, String)> {
        let all = std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
            let line = String::from_utf8(std::fs::read(entry.path().join("cmdline")).ok()?).ok()?;
            Some((entry.file_name().to_str()?.parse().ok()?, line))
        });
        all.filter(|(_, line)| line.contains(folder.to_str().unwrap())).collect()
    }

    fn signal(id: i32, signal: i32) {
        // SAFETY: `kill` takes no pointer, and the process is one that this test started.
        unsafe { libc::kill(id, signal) };
    }

    async fn nothing_is_left(folder: &Path) {
        until("the browser is gone", || processes(folder).is_empty()).await;
        until("its profile is gone", || std::fs::read_dir(folder).unwrap().count() == 0).await;
    }

    #[tokio::test]
    async fn no_process_or_profile_outlives_ctrl_c_or_kill_9() {
        let Some(_turn) = turn().await else { return };
        for how in [libc::SIGINT, libc::SIGKILL] {
            let site = Site::start(|_| html(&app("fetch('/started'); setTimeout(() => { for (;;) {} }, 50)"))).await;
            let folder = tempfile::tempdir().unwrap();
            let mut command = renderer_of(&site, folder.path());
            // SAFETY: `signal` may be called between fork and exec. A background job inherits SIGINT as ignored.
            unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) };
            let mut child = command.spawn().unwrap();
            until("the page runs", || site.seen().len() == 2).await;
            assert!(processes(folder.path()).len() > 2);
            signal(-(child.id().unwrap() as i32), how);
            assert!(!child.wait().await.unwrap().success());
            nothing_is_left(folder.path()).await;
        }
    }

    #[tokio::test]
    async fn a_browser_that_crashes_is_replaced() {
        let Some(_turn) = turn().await else { return };
        let asked = AtomicBool::new(false);
        let answer =
            move |_: &_| if asked.swap(true, Ordering::Relaxed) { html(&app("show(6 * 7)")) } else { silence() };
        let (site, folder) = (Site::start(answer).await, tempfile::tempdir().unwrap());
        let child = renderer_of(&site, folder.path()).spawn().unwrap();
        until("the page is asked for", || !site.seen().is_empty()).await;
        let is_browser = |line: &str| !line.starts_with("/bin/sh") && !line.contains("--type=");
        processes(folder.path()).iter().filter(|(_, line)| is_browser(line)).for_each(|it| signal(it.0, libc::SIGKILL));
        let said = String::from_utf8(child.wait_with_output().await.unwrap().stdout).unwrap();
        assert!(said.contains("<p>42</p>"), "{said}");
        nothing_is_left(folder.path()).await;
    }

    #[tokio::test]
    async fn with_no_working_browser_the_error_says_what_to_install() {
        let (site, folder) = (Site::always(html("")).await, tempfile::tempdir().unwrap());
        for (name, value) in [("PATH", ""), ("UNSTALE_BROWSER", "/no/such/browser"), ("UNSTALE_BROWSER", "false")] {
            let output = renderer_of(&site, folder.path()).env(name, value).output().await.unwrap();
            let said = String::from_utf8(output.stdout).unwrap();
            assert!(said.contains("NoBrowser") && said.contains("install Chromium"), "{said}");
        }
        nothing_is_left(folder.path()).await;
    }
}
