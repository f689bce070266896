//! Finds, starts and ends Chromium. However we end, `kill -9` included, it exits and its profile folder is removed.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::RenderError;
use super::cdp::Connection;
use crate::client::USER_AGENT;

const NAMES: [&str; 6] =
    ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "microsoft-edge"];
const MAC_APPLICATIONS: [&str; 2] = [
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];
const WAY_OUT: &str = "install Chromium or Chrome (`apt install chromium`), or set UNSTALE_BROWSER to its path";

/// How long the browser may take to start. It allows for a cold disk on a busy machine.
const START: Duration = Duration::from_secs(60);
const EXIT: Duration = Duration::from_secs(10);

/// The shell script that runs Chromium, which speaks on descriptors 3 and 4 and exits when they close. The shell
/// outlives both Chromium and this process, so that it can remove the profile folder.
const SUPERVISOR: &str = r#"profile=$1; shift
"$@" 3<&0 4>&1 </dev/null >/dev/null 2>"$profile/log"
exec </dev/null >/dev/null
tail -n 3 "$profile/log" >&2 &
wait
rm -rf "$profile" || { sleep 1; rm -rf "$profile"; }"#;

const FLAGS: [&str; 21] = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-breakpad",
    "--disable-dev-shm-usage",
    "--disable-background-timer-throttling",
    "--block-new-web-contents",
    "--password-store=basic",
    "--use-mock-keychain",
    // No network: everything goes to a proxy whose name, like every other, does not resolve.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--proxy-server=http://offline.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
];

pub struct Process {
    pub connection: Arc<Connection>,
    supervisor: Child,
    profile: PathBuf,
}

impl Process {
    pub async fn start() -> Result<Self, RenderError> {
        let program = find()?;
        let failed = |cause: String| RenderError::Failed(format!("could not start {}: {cause}", program.display()));
        let profile =
            tempfile::Builder::new().prefix("unstale-browser-").tempdir().map_err(|e| failed(e.to_string()))?;
        let mut supervisor = command(&program, profile.path()).spawn().map_err(|e| failed(e.to_string()))?;
        let pipes = supervisor.stdin.take().zip(supervisor.stdout.take());
        let (input, output) = pipes.ok_or_else(|| failed("it has no pipes".into()))?;
        let process = Self { connection: Connection::open(input, output), supervisor, profile: profile.keep() };
        match timeout(START, process.connection.call(None, "Browser.getVersion", json!({}))).await {
            Ok(Ok(_)) => Ok(process),
            Ok(Err(_)) => {
                let said = process.end().await;
                let program = program.display();
                Err(RenderError::NoBrowser(format!("{program} exited at once ({said}); {WAY_OUT}")))
            }
            Err(_) => {
                process.end().await;
                Err(failed(format!("no answer in {START:?}")))
            }
        }
    }

    /// Ends the browser, and returns the last lines that it wrote to standard error.
    pub async fn end(self) -> String {
        self.connection.close();
        let group = self.supervisor.id();
        let mut exit = std::pin::pin!(self.supervisor.wait_with_output());
        if let Ok(Ok(output)) = timeout(EXIT, &mut exit).await {
            let said = String::from_utf8_lossy(&output.stderr);
            return said.split_whitespace().collect::<Vec<_>>().join(" ");
        }
        if let Some(group) = group {
            kill_group(group);
        }
        let _ = timeout(EXIT, exit).await;
        let _ = tokio::fs::remove_dir_all(&self.profile).await;
        String::new()
    }
}

fn command(program: &Path, profile: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SUPERVISOR, "unstale-browser"]).arg(profile).arg(program).args(FLAGS);
    command.arg(format!("--user-data-dir={}", profile.display())).arg(format!("--user-agent={USER_AGENT}"));
    command.envs(["TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, profile)));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    #[cfg(unix)]
    {
        // The shell gets its own process group, so that Ctrl-C does not end it before it removes the profile.
        command.process_group(0);
        // SAFETY: `geteuid` takes nothing and cannot fail.
        if unsafe { libc::geteuid() } == 0 {
            // Chromium's sandbox refuses to run as root.
            command.arg("--no-sandbox");
        }
    }
    command
}

#[cfg(unix)]
fn kill_group(group: u32) {
    // SAFETY: `killpg` takes no pointer. The group is that of our own child, which has not been reaped.
    unsafe { libc::killpg(group as libc::pid_t, libc::SIGKILL) };
}

#[cfg(not(unix))]
fn kill_group(_: u32) {}

fn find() -> Result<PathBuf, RenderError> {
    let missing = |cause: &str| RenderError::NoBrowser(format!("the page needs JavaScript, and {cause}"));
    if cfg!(not(unix)) {
        return Err(missing("pages are rendered only on Linux and macOS; on Windows, run unstale under WSL"));
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = |name: &Path| std::env::split_paths(&path).map(|dir| dir.join(name)).find(|file| file.is_file());
    match std::env::var_os("UNSTALE_BROWSER").filter(|name| !name.is_empty()).map(PathBuf::from) {
        Some(named) => std::path::absolute(&named)
            .ok()
            .filter(|file| file.is_file())
            .or_else(|| on_path(&named))
            .ok_or_else(|| missing(&format!("there is no browser at {}; {WAY_OUT}", named.display()))),
        None => (NAMES.iter().find_map(|name| on_path(name.as_ref())))
            .or_else(|| MAC_APPLICATIONS.iter().map(PathBuf::from).find(|file| file.is_file()))
            .ok_or_else(|| missing(&format!("no browser is on PATH; {WAY_OUT}"))),
    }
}
