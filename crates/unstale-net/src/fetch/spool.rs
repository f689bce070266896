//! Writes a reply's body to a file as it comes, for a delivery of records that may be larger than memory.

use std::fs::File;
use std::io::{self, SeekFrom};
use std::time::Duration;

use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufWriter};

use super::{FetchError, classify};

/// Only gzip is accepted, because the body is saved as it came, and the reader of records decompresses gzip.
pub const ENCODINGS: &str = "gzip";
/// The most bytes that are saved, so that a reply that never ends cannot fill the disk.
const LARGEST: u64 = 32 << 30;

/// Replaces the file's contents with the body. The timeout limits each pause, as the whole download may take long.
pub async fn write(response: &mut reqwest::Response, file: &File, timeout: Duration) -> Result<(), FetchError> {
    let unwritable = |error: io::Error| FetchError::TooLarge(format!("the reply cannot be saved: {error}"));
    let too_large = || FetchError::TooLarge(format!("the body is over the limit of {} GiB; use `path`", LARGEST >> 30));
    let silent =
        |_| FetchError::Timeout(format!("timed out: the reply stalled for {timeout:?} (`timeout` in [fetch])"));
    if response.content_length().is_some_and(|length| length > LARGEST) {
        return Err(too_large());
    }
    let mut file = tokio::fs::File::from_std(file.try_clone().map_err(unwritable)?);
    file.set_len(0).await.and(file.seek(SeekFrom::Start(0)).await).map_err(unwritable)?;
    let (mut out, mut length) = (BufWriter::with_capacity(1 << 20, file), 0);
    let copied = async {
        while let Some(chunk) =
            tokio::time::timeout(timeout, response.chunk()).await.map_err(silent)?.map_err(classify)?
        {
            length += chunk.len() as u64;
            if length > LARGEST {
                return Err(too_large());
            }
            out.write_all(&chunk).await.map_err(unwritable)?;
        }
        Ok(())
    };
    let copied = copied.await;
    // Flushed after a failure too, so that no write is still under way when the next attempt begins.
    copied.and(out.flush().await.map_err(unwritable))
}
