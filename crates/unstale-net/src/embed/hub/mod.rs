//! Gets a model's files from Hugging Face, once, into the cache that the hub's own clients use.
//!
//! A file appears whole or not at all, all are of one commit, and one process downloads while the others wait.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Client, Response, StatusCode, redirect};
use sha2::{Digest, Sha256};
use unstale_core::Hash;
use unstale_model::{DATA_FILES, Overrides, REQUIRED_FILES, settings_files};
use url::Url;

use super::{OnDownload, expand_home};
use crate::provider::requested_wait;
use crate::{client_builder, is_loopback, root_cause};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// The longest that the hub may stay silent, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const TRIES: u32 = 3;
/// The pause before a request is tried again. It grows with each try.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// If the hub asks for a longer wait than this, the download is left to the next run.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 8;
const BRANCH: &str = "main";

pub struct Hub {
    endpoint: Url,
    cache: PathBuf,
    token: Option<String>,
    offline: bool,
    timeout: Duration,
}

/// One model's folder in the cache.
struct Repository(PathBuf);

/// A download whose body is still to be read, with the commit and checksum that the hub gave before any redirect.
struct Download {
    reply: Response,
    commit: Option<String>,
    sha256: Option<Hash>,
}

impl Hub {
    /// Reads the variables that huggingface_hub reads, and the token that its `login` saves.
    pub fn new(environment: &dyn Fn(&str) -> Option<String>) -> Result<Self, String> {
        let variable = |name: &str| environment(name).filter(|value| !value.is_empty());
        let path = |name: &str| variable(name).map(|value| expand_home(value.into()));
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(caches?.join("huggingface")));
        let cache = path("HF_HUB_CACHE").or_else(|| Some(home.as_ref()?.join("hub")));
        let token_file = path("HF_TOKEN_PATH").or_else(|| Some(home.as_ref()?.join("token")));
        let token = variable("HF_TOKEN").or_else(|| fs::read_to_string(token_file?).ok());
        let endpoint = variable("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT.into());
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        Ok(Self {
            endpoint: format!("{}/", endpoint.trim_end_matches('/')).parse().map_err(|_| "HF_ENDPOINT is not a URL")?,
            cache: cache.ok_or("there is no home folder to keep the model in; set HF_HOME")?,
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
            offline: variable("HF_HUB_OFFLINE")
                .is_some_and(|v| ["1", "on", "yes", "true"].contains(&&*v.to_lowercase())),
            timeout: seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.into())),
        })
    }

    /// The folder that holds the model `owner/name`. The weights of a model that cannot run are not downloaded.
    pub async fn model(&self, name: &str, overrides: Overrides, on_download: &OnDownload) -> Result<PathBuf, String> {
        let repository = Repository(self.cache.join(format!("models--{}", name.replace('/', "--"))));
        let commit = repository.commit().unwrap_or(BRANCH.into());
        let snapshot = repository.snapshot(&commit);
        let Some(lacking) = repository.next_lacking(&commit) else { return Ok(snapshot) };
        if self.offline {
            let cache = self.cache.display();
            let mut problem = format!(
                "the model {name} has no {lacking} in {cache}, and HF_HUB_OFFLINE is set; unset it for one run"
            );
            // Guessing at a missing file would give other vectors than the same model gives once it is complete.
            if REQUIRED_FILES.iter().all(|file| snapshot.join(file).is_file()) {
                problem += &format!(". If the model has no such file, set `model` to {}", snapshot.display());
            }
            return Err(problem);
        }
        self.complete(name, &repository, overrides, on_download).await.map_err(|cause| {
            let hub = self.endpoint.origin().ascii_serialization();
            format!(
                "cannot download the model {name} from {hub}: {cause}. \
                 Set HF_ENDPOINT to a mirror, or `model` under [embedder] to a folder"
            )
        })
    }

    /// Downloads what is lacking. It stops before the large files if the small ones show that the model cannot run,
    /// and loading the folder then says why.
    async fn complete(
        &self,
        name: &str,
        repository: &Repository,
        overrides: Overrides,
        on_download: &OnDownload,
    ) -> Result<PathBuf, String> {
        let lock = create(&repository.0.join("unstale.lock"))?;
        let lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await;
        let _lock = lock.map_err(|error| error.to_string())?.map_err(|error| unwritable(&repository.0, &error))?;

        let builder = client_builder().redirect(redirect::Policy::none()).read_timeout(self.timeout);
        let builder = if is_loopback(&self.endpoint) { builder.no_proxy() } else { builder };
        let client = builder.build().map_err(|error| root_cause(&error))?;
        let commit = match repository.commit() {
            Some(commit) => commit,
            None => {
                let first = self.get(&client, name, BRANCH, REQUIRED_FILES[0]).await?;
                // A mirror may not say which commit it serves.
                first.ok_or("it has no such model")?.commit.unwrap_or(BRANCH.into())
            }
        };
        let snapshot = repository.snapshot(&commit);
        let partial = repository.0.join("unstale.incomplete");
        while let Some(file) = repository.next_lacking(&commit) {
            if DATA_FILES.contains(&file) && unstale_model::check(&snapshot, overrides).is_err() {
                break;
            }
            for tries in 1.. {
                let Some(download) = self.get(&client, name, &commit, file).await? else {
                    if REQUIRED_FILES.contains(&file) {
                        return Err(format!("the model has no {file}"));
                    }
                    create(&repository.absence(&commit, file))?;
                    break;
                };
                match save(download, file, &partial, on_download).await {
                    Ok(()) => {
                        publish(&partial, &snapshot.join(file))?;
                        break;
                    }
                    Err(cause) if tries == TRIES => {
                        let _ = fs::remove_file(&partial);
                        return Err(cause);
                    }
                    Err(_) => {}
                }
            }
        }
        if commit != BRANCH {
            fs::write(&partial, &commit).map_err(|error| unwritable(&partial, &error))?;
            publish(&partial, &repository.0.join("refs").join(BRANCH))?;
        }
        Ok(snapshot)
    }

    /// Requests one file of a model, following redirects. Returns `None` if the hub has no such file.
    async fn get(&self, client: &Client, name: &str, commit: &str, file: &str) -> Result<Option<Download>, String> {
        let mut url = self.endpoint.join(&format!("{name}/resolve/{commit}/{file}")).map_err(|e| e.to_string())?;
        let (mut commit, mut sha256) = (None, None);
        for hop in 0..MOST_REDIRECTS {
            let reply = self.send(client, &url).await?;
            let header = |name| reply.headers().get(name).and_then(|value| value.to_str().ok());
            commit = commit.or(header("x-repo-commit").filter(|commit| is_commit(commit)).map(str::to_owned));
            // A storage server's ETag can look like a SHA-256 and be another hash, so only the hub's tag is trusted.
            let tag = header("x-linked-etag").or(header("etag").filter(|_| hop == 0 && reply.status().is_success()));
            sha256 = sha256.or(tag.and_then(|tag| tag.trim_matches('"').parse().ok()));
            match (reply.status(), header("location")) {
                (status, Some(to)) if status.is_redirection() => url = url.join(to).map_err(|e| e.to_string())?,
                (StatusCode::OK, _) => return Ok(Some(Download { reply, commit, sha256 })),
                (StatusCode::NOT_FOUND, _) => return Ok(None),
                (status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN), _) => {
                    return Err(format!("it answered {status}; check the name, and set HF_TOKEN if it is private"));
                }
                (status, _) => return Err(format!("it answered {status}")),
            }
        }
        Err("it redirects without end".into())
    }

    /// Makes one request, and tries again if the server is busy or broken.
    async fn send(&self, client: &Client, url: &Url) -> Result<Response, String> {
        let mut tries = 0;
        loop {
            tries += 1;
            let mut request = client.get(url.clone()).header("Accept-Encoding", "identity");
            if let Some(token) = self.token.as_ref().filter(|_| url.origin() == self.endpoint.origin()) {
                request = request.bearer_auth(token);
            }
            let reply = request.send().await.map_err(|error| root_cause(&error))?;
            let may_pass = matches!(reply.status().as_u16(), 408 | 429 | 500..);
            let pause = requested_wait(&reply).unwrap_or(FIRST_PAUSE * tries);
            if !may_pass || tries == TRIES || pause > LONGEST_PAUSE {
                return Ok(reply);
            }
            tokio::time::sleep(pause).await;
        }
    }
}

impl Repository {
    fn commit(&self) -> Option<String> {
        let text = fs::read_to_string(self.0.join("refs").join(BRANCH)).ok()?;
        is_commit(text.trim()).then(|| text.trim().to_owned())
    }

    fn snapshot(&self, commit: &str) -> PathBuf {
        self.0.join("snapshots").join(commit)
    }

    /// Where an empty file records that the hub has no such file.
    fn absence(&self, commit: &str, file: &str) -> PathBuf {
        self.0.join(".no_exist").join(commit).join(file)
    }

    /// The first file that is neither here nor known not to exist. The small files come first.
    fn next_lacking(&self, commit: &str) -> Option<&'static str> {
        let snapshot = self.snapshot(commit);
        let is_settled = |file: &str| {
            snapshot.join(file).is_file() || (!REQUIRED_FILES.contains(&file) && self.absence(commit, file).exists())
        };
        settings_files(&snapshot).into_iter().chain(DATA_FILES).find(|file| !is_settled(file))
    }
}

async fn save(mut download: Download, name: &str, path: &Path, on_download: &OnDownload) -> Result<(), String> {
    /// The smallest file whose progress is reported. Smaller ones would only make a progress bar flicker.
    const WORTH_SHOWING: u64 = 1 << 20;
    let total = download.reply.content_length();
    let (mut file, mut digest, mut done) = (create(path)?, Sha256::new(), 0);
    while let Some(piece) = download.reply.chunk().await.map_err(|error| format!("{name}: {}", root_cause(&error)))? {
        file.write_all(&piece).map_err(|error| unwritable(path, &error))?;
        digest.update(&piece);
        done += piece.len() as u64;
        if total.unwrap_or(done) >= WORTH_SHOWING && total != Some(done) {
            on_download(name, done, total);
        }
    }
    if download.sha256.is_some_and(|expected| expected != Hash(digest.finalize().into())) {
        return Err(format!("{name} arrived damaged"));
    }
    if done >= WORTH_SHOWING {
        on_download(name, done, Some(done));
    }
    file.sync_all().map_err(|error| unwritable(path, &error))
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn create(path: &Path) -> Result<File, String> {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path)).map_err(|e| unwritable(path, &e))
}

fn publish(from: &Path, to: &Path) -> Result<(), String> {
    to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(from, to)).map_err(|e| unwritable(to, &e))
}

fn unwritable(path: &Path, error: &std::io::Error) -> String {
    format!("cannot write {} ({error}; HF_HOME moves it)", path.display())
}

#[cfg(test)]
mod tests;
