//! An index in a folder of its own, driven through the command line.

mod site;

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
pub use site::{Reply, Request, Site, article, prose};
use tempfile::TempDir;

pub const NO_VECTORS: &str = "[embedder]\nkind = 'none'\n";

pub struct Index(pub TempDir);

pub struct Ran {
    pub out: String,
    pub err: String,
}

impl Index {
    pub fn new(config: &str) -> Self {
        let index = Self(tempfile::tempdir().unwrap());
        index.write("unstale.toml", config);
        index
    }

    /// Of the site's `/docs/`, with no vectors. `more` goes on in the source's table.
    pub fn of(site: &Site, more: &str) -> Self {
        Self::new(&format!("{NO_VECTORS}[[source]]\nname = 'docs'\nurl = '{}'\n{more}\n", site.url("/docs/")))
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn edit(&self, from: &str, to: &str) {
        let config = fs::read_to_string(self.0.path().join("unstale.toml")).unwrap();
        assert!(config.contains(from), "{config}");
        self.write("unstale.toml", config.replace(from, to));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unstale"));
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env_remove("UNSTALE_DIR")
            .env("TEST_KEY", "key-0123456789abcdef");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str], statuses: &[i32]) -> Ran {
        let done = self.command(arguments).output().unwrap();
        let [out, err] = [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(
            done.status.code().is_some_and(|code| statuses.contains(&code)),
            "{arguments:?}: {}\n{out}{err}",
            done.status
        );
        Ran { out, err }
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str], status: i32) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--json"]].concat(), &[status]).out).unwrap()
    }

    #[track_caller]
    pub fn lines(&self, arguments: &[&str]) -> Vec<Value> {
        let ran = self.run(&[arguments, &["--json"]].concat(), &[0]);
        ran.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn sync(&self, status: i32) -> Value {
        self.json(&["sync"], status)
    }

    /// What is searchable, by URL.
    pub fn texts(&self) -> BTreeMap<String, String> {
        let mut texts: BTreeMap<String, String> = BTreeMap::new();
        for chunk in self.lines(&["export"]) {
            *texts.entry(text(&chunk["url"]).into()).or_default() += &format!("{}\n", text(&chunk["text"]));
        }
        texts
    }

    pub fn has(&self, words: &str) -> bool {
        self.texts().values().any(|text| text.contains(words))
    }

    pub fn page(&self, url: &str) -> Value {
        self.lines(&["pages"]).into_iter().find(|page| page["url"] == url).unwrap_or_default()
    }

    pub fn serve(&self) -> Daemon {
        self.serve_with(&[])
    }

    pub fn serve_with(&self, flags: &[&str]) -> Daemon {
        let mut process = self.command(&[&["serve", "--listen", "127.0.0.1:0"], flags].concat()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let first = log.next().unwrap_or_default();
        let address = first.split_once("serving http://").unwrap_or_else(|| panic!("{first}")).1.to_owned();
        let (sender, lines) = std::sync::mpsc::channel();
        std::thread::spawn(move || log.for_each(|line| drop(sender.send(line))));
        Daemon { process: Process(process), address, log: lines }
    }
}

/// Ends with `kill -9`.
pub struct Process(pub Child);

impl Process {
    /// Sends the signal, and gives the exit status.
    pub fn stop(mut self, signal: i32) -> Option<i32> {
        // SAFETY: the id is that of our own child, which has not been waited for.
        unsafe { libc::kill(self.0.id() as i32, signal) };
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub struct Daemon {
    pub process: Process,
    pub address: String,
    log: std::sync::mpsc::Receiver<String>,
}

impl Daemon {
    pub fn call(&self, request: &str, headers: &str, body: &str) -> (u16, String) {
        call(&self.address, request, headers, body)
    }

    #[track_caller]
    pub fn json(&self, request: &str, body: &str, status: u16) -> Value {
        let (given, reply) = self.call(request, "", body);
        assert_eq!(given, status, "{reply}");
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    /// Returns the lines that were logged since the last wait, up to the first one that holds `words`.
    pub fn log_until(&self, words: &str) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        while !lines.last().is_some_and(|line| line.contains(words)) {
            lines.push(self.log.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("never logged: {words}\n{lines:#?}")));
        }
        lines
    }

    pub fn wait_for_log(&self, words: &str) {
        while !self.log.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("never logged: {words}")).contains(words) {}
    }
}

/// Only a hang takes this long, however busy the machine.
const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Lets every page of a source with `max_age = '1s'` come due.
pub fn outlast_a_promise() {
    std::thread::sleep(Duration::from_millis(1100));
}

/// The environment in which a program's clock is off by `offset`, such as `+3d`. It needs Debian's libfaketime.
pub fn clock_ahead(offset: &str) -> Option<[(&'static str, String); 3]> {
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    if !fs::exists(&library).unwrap() {
        assert!(std::env::var_os("UNSTALE_TEST_SERVICES").is_none(), "{library} is missing");
        let _ = writeln!(std::io::stderr(), "skipped a jump of the clock, as libfaketime is not installed");
        return None;
    }
    Some([("LD_PRELOAD", library), ("FAKETIME", offset.into()), ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into())])
}

/// `request` is a method and a path; `headers` are one a line. Gives the status, and the head and body.
pub fn call(address: &str, request: &str, headers: &str, body: &str) -> (u16, String) {
    let host = if headers.contains("Host:") { String::new() } else { format!("Host: {}\r\n", address) };
    let headers: String = headers.lines().map(|line| format!("{line}\r\n")).collect();
    let (mut socket, mut reply) = (TcpStream::connect(address).unwrap(), Vec::new());
    // The server may answer before it has read a body that is too large.
    let _ = write!(socket, "{request} HTTP/1.0\r\n{host}{headers}Content-Length: {}\r\n\r\n{body}", body.len());
    let _ = socket.read_to_end(&mut reply);
    let reply = String::from_utf8(reply).unwrap();
    (reply[9..12].parse().unwrap(), reply)
}
