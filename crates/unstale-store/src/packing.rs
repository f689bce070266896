//! How documents and bodies are compressed.

use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;
use unstale_core::plan::Raw;
use zstd::bulk::{Compressor, Decompressor};

use crate::driver::Row;
use crate::{Error, Result};

/// Higher levels save little on single pages, and compression is a large part of a first sync.
const LEVEL: i32 = 1;
/// The most bytes that are allocated up front for decompressing. A larger stated size is not trusted, since the zstd
/// frame may be damaged.
const MOST_AT_ONCE: u64 = 1 << 20;

thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub fn pack(bytes: &[u8]) -> Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|slot| {
        let compressor = match slot {
            Some(compressor) => compressor,
            empty => empty.insert(Compressor::new(LEVEL)?),
        };
        let mut packed = compressor.compress(bytes)?;
        packed.shrink_to_fit();
        Ok(packed)
    })
}

pub fn unpack(packed: &[u8]) -> Result<Vec<u8>> {
    let unpacked = match zstd::zstd_safe::get_frame_content_size(packed) {
        Ok(Some(size @ ..=MOST_AT_ONCE)) => DECOMPRESSOR.with_borrow_mut(|it| it.decompress(packed, size as usize)),
        _ => zstd::decode_all(packed),
    };
    unpacked.map_err(|error| Error::Damaged(format!("a stored text cannot be read: {error}")))
}

pub fn unpack_text(packed: &[u8]) -> Result<String> {
    String::from_utf8(unpack(packed)?).map_err(|error| Error::Damaged(error.to_string()))
}

pub fn pack_json(value: &impl Serialize) -> Result<Vec<u8>> {
    pack(&serde_json::to_vec(value)?)
}

pub fn unpack_json<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    Ok(serde_json::from_slice(&unpack(packed)?)?)
}

pub struct PackedRaw {
    pub content_type: Option<String>,
    pub links: Vec<u8>,
    pub bytes: Vec<u8>,
}

impl PackedRaw {
    pub fn of(raw: &Raw) -> Result<Self> {
        let content_type = raw.content_type.as_deref().map(|text| unstale_core::printable(text).into_owned());
        Ok(Self { content_type, links: pack(raw.links.as_bytes())?, bytes: pack(&raw.bytes)? })
    }
}

/// Reads the columns `content_type, links, bytes`, from `first` on.
pub fn raw_at(row: Row, first: usize) -> Result<Raw> {
    Ok(Raw {
        content_type: row.get(first)?,
        links: unpack_text(row.get(first + 1)?)?,
        bytes: unpack(row.get(first + 2)?)?,
    })
}
