//! Reads a reply's body whole, within the size limit, and decompresses it.

use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE};

use super::budget::{Reservation, UNCOUNTED};
use super::reply::text;
use super::{FetchError, MAX_BODY, classify};

pub const ENCODINGS: &str = "gzip, zstd";

/// The most bytes of an error page's body. It is read only to tell a bot challenge from an outage.
const MAX_ERROR_BODY: usize = 1 << 20;
/// A body of up to this many bytes is decompressed on the async thread, as handing it to another would cost more.
const INLINE: usize = 16 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub async fn read(response: &mut reqwest::Response, room: Option<&Reservation>) -> Result<Vec<u8>, FetchError> {
    if !response.status().is_success() {
        // For an unsuccessful reply the status is what matters, so a body that cannot be read counts as empty.
        return Ok(whole(response, MAX_ERROR_BODY, None).await.unwrap_or_default());
    }
    let kind = text(response.headers(), CONTENT_TYPE).unwrap_or_default().to_lowercase();
    if ["image/", "video/", "audio/", "font/"].iter().any(|media| kind.starts_with(media)) {
        return Ok(Vec::new());
    }
    whole(response, MAX_BODY, room).await
}

async fn whole(
    response: &mut reqwest::Response,
    limit: usize,
    room: Option<&Reservation>,
) -> Result<Vec<u8>, FetchError> {
    let announced = usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    if announced > limit {
        return Err(too_large(""));
    }
    if !fits(room, announced) {
        let is_final = !response.headers().contains_key(CONTENT_ENCODING);
        return Err(FetchError::NoRoom(if is_final { announced } else { limit }));
    }
    let mut body = Vec::with_capacity(announced);
    while let Some(chunk) = response.chunk().await.map_err(classify)? {
        if body.len() + chunk.len() > limit {
            return Err(too_large(""));
        }
        if !fits(room, body.len() + chunk.len()) {
            return Err(FetchError::NoRoom(limit));
        }
        body.extend_from_slice(&chunk);
    }
    let encodings = response.headers().get_all(CONTENT_ENCODING).iter().filter_map(|value| value.to_str().ok());
    let encodings = encodings.collect::<Vec<_>>().join(",");
    if encodings.is_empty() || body.is_empty() {
        return Ok(body);
    }
    let small = body.len() <= INLINE;
    let room = room.cloned();
    let undo = move || {
        encodings
            .to_lowercase()
            .rsplitn(3, ',')
            .try_fold(body, |body, it| decode(it.trim(), body, limit, room.as_ref()))
    };
    if small { undo() } else { tokio::task::spawn_blocking(undo).await.map_err(|e| FetchError::Cut(e.to_string()))? }
}

fn fits(room: Option<&Reservation>, length: usize) -> bool {
    room.is_none_or(|room| room.try_grow(length))
}

fn decode(encoding: &str, body: Vec<u8>, limit: usize, room: Option<&Reservation>) -> Result<Vec<u8>, FetchError> {
    let mut out = Vec::new();
    let mut rest = body.as_slice();
    let mut drain = |reader: &mut dyn Read| {
        while Read::take(&mut *reader, UNCOUNTED as u64).read_to_end(&mut out)? > 0 {
            if out.len() > limit {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            if !fits(room, out.len()) {
                return Err(io::ErrorKind::QuotaExceeded.into());
            }
        }
        io::Result::Ok(())
    };
    let outcome = match (encoding, rest) {
        // Gzip members are read one at a time, as some servers send several, and others add a comment after the last.
        ("gzip" | "x-gzip", [0x1f, ..]) => loop {
            let member = drain(&mut GzDecoder::new(&mut rest));
            if member.is_err() || !rest.starts_with(&GZIP_MAGIC) {
                break member;
            }
        },
        ("deflate", [a, b, ..]) if a & 15 == 8 && u16::from_be_bytes([*a, *b]) % 31 == 0 => {
            drain(&mut ZlibDecoder::new(rest))
        }
        ("deflate", _) => drain(&mut DeflateDecoder::new(rest)),
        ("zstd", _) => zstd::Decoder::with_buffer(rest).and_then(|mut decoder| drain(&mut decoder)),
        ("br", _) => drain(&mut brotli_decompressor::Decompressor::new(rest, INLINE)),
        ("compress", _) => {
            return Err(FetchError::Cut(format!("the body is compressed with `{encoding}`, which we did not ask for")));
        }
        // The body is not compressed: the header says `identity`, names a charset, or claims gzip for plain text.
        _ => return Ok(body),
    };
    match outcome {
        Ok(()) => Ok(out),
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(too_large(" once decompressed")),
        Err(error) if error.kind() == io::ErrorKind::QuotaExceeded => Err(FetchError::NoRoom(limit)),
        Err(error) => Err(FetchError::Cut(format!("the compressed body is cut short or damaged: {error}"))),
    }
}

fn too_large(when: &str) -> FetchError {
    FetchError::TooLarge(format!("the body is over the limit of {} MiB{when}", MAX_BODY >> 20))
}
