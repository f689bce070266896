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
use unstale_model::{OPTIONAL_FILES, REQUIRED_FILES};
use url::Url;

use super::OnDownload;
use crate::{client_builder, is_loopback, root_cause};

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// Of silence, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const TRIES: u32 = 3;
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

/// A file on its way, with what the hub said of it before it redirected to its storage.
struct Download {
    reply: Response,
    commit: Option<String>,
    sha256: Option<Hash>,
}

impl Hub {
    pub fn from_environment() -> Result<Self, String> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let caches =
            variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let home = variable("HF_HOME").map(PathBuf::from).or_else(|| Some(caches?.join("huggingface")));
        let cache = variable("HF_HUB_CACHE").map(PathBuf::from).or_else(|| Some(home.as_ref()?.join("hub")));
        let endpoint = variable("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT.into());
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse::<u32>().ok());
        Ok(Self {
            endpoint: format!("{}/", endpoint.trim_end_matches('/')).parse().map_err(|_| "HF_ENDPOINT is not a URL")?,
            cache: cache.ok_or("there is no home folder to keep the model in; set HF_HOME")?,
            token: variable("HF_TOKEN").map(|token| token.trim().to_owned()),
            offline: variable("HF_HUB_OFFLINE")
                .is_some_and(|v| ["1", "on", "yes", "true"].contains(&&*v.to_lowercase())),
            timeout: seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.into())),
        })
    }

    /// The folder that holds the model `owner/name`.
    pub async fn model(&self, name: &str, on_download: &OnDownload) -> Result<PathBuf, String> {
        let repository = Repository(self.cache.join(format!("models--{}", name.replace('/', "--"))));
        let commit = repository.commit().unwrap_or(BRANCH.into());
        let lacking = repository.lacking(&commit);
        if lacking.is_empty() || self.offline && !lacking.iter().any(|file| REQUIRED_FILES.contains(file)) {
            return Ok(repository.snapshot(&commit));
        }
        if self.offline {
            let cache = self.cache.display();
            return Err(format!(
                "the model {name} is not in {cache}, and HF_HUB_OFFLINE is set; unset it to download it"
            ));
        }
        self.complete(name, &repository, on_download).await.map_err(|cause| {
            let hub = self.endpoint.origin().ascii_serialization();
            format!(
                "cannot download the model {name} from {hub}: {cause}. \
                 Set HF_ENDPOINT to a mirror, or `model` under [embedder] to a folder"
            )
        })
    }

    async fn complete(&self, name: &str, repository: &Repository, on_download: &OnDownload) -> Result<PathBuf, String> {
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
        for file in repository.lacking(&commit) {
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

    /// `None` if the hub has no such file.
    async fn get(&self, client: &Client, name: &str, commit: &str, file: &str) -> Result<Option<Download>, String> {
        let mut url = self.endpoint.join(&format!("{name}/resolve/{commit}/{file}")).map_err(|e| e.to_string())?;
        let (mut commit, mut sha256) = (None, None);
        for hop in 0..MOST_REDIRECTS {
            let mut request = client.get(url.clone()).header("Accept-Encoding", "identity");
            if let Some(token) = self.token.as_ref().filter(|_| url.origin() == self.endpoint.origin()) {
                request = request.bearer_auth(token);
            }
            let reply = request.send().await.map_err(|error| root_cause(&error))?;
            let header = |name| reply.headers().get(name).and_then(|value| value.to_str().ok());
            commit = commit.or(header("x-repo-commit").filter(|commit| is_commit(commit)).map(str::to_owned));
            // A storage server's own tag can look like a SHA-256 and be another hash.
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

    fn lacking(&self, commit: &str) -> Vec<&'static str> {
        let optional = OPTIONAL_FILES.into_iter().filter(|file| !self.absence(commit, file).exists());
        optional.chain(REQUIRED_FILES).filter(|file| !self.snapshot(commit).join(file).is_file()).collect()
    }
}

async fn save(mut download: Download, name: &str, path: &Path, on_download: &OnDownload) -> Result<(), String> {
    /// Smaller files come at once, and would only make a progress bar flicker.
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
