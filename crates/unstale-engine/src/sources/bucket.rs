//! The connector for a bucket of documents. Each object is a page under its `s3://` URL, and is read when its ETag changes.
//!
//! A listing that fails at any page removes nothing.

use std::sync::Arc;

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use unstale_core::config::{BucketLocation, Source, SourceKind, file_url};
use unstale_extract::records::read::is_record_name;
use unstale_net::bucket::{Bucket, Object};

use super::documents::versioned::{self, Content, FileReader, ListedFile, Listing};
use super::{Connector, Listed};
use crate::{Result, Run};

pub struct BucketOfDocuments<'a> {
    pub source: &'a Source,
    pub location: &'a BucketLocation,
}

#[async_trait]
impl Connector for BucketOfDocuments<'_> {
    async fn list(&self, run: &Arc<Run>) -> Result<Listed> {
        let time = run.now();
        let (bucket, objects) = match objects_of(run, self.location).await {
            Ok(listed) => listed,
            Err(cause) => {
                return versioned::fail(run, &self.location.shown(), &cause, "Nothing was removed")
                    .await
                    .map(Listed::Pages);
            }
        };
        let root = self.location.root();
        let listed = |Object { key, version, size, .. }| {
            let path = self.location.split(&key)?.1.to_owned();
            Some(ListedFile { url: file_url(&root, &key)?, path, key, version, size })
        };
        let files: Vec<ListedFile> = objects.into_iter().filter_map(listed).collect();
        let is_new = self.source.kind.is_none() && run.context.store.live_pages(&self.source.name).await? == 0;
        if is_new && self.are_records(&files) {
            return Ok(Listed::RecordsInstead);
        }
        if !files.is_empty() {
            run.settle_kind(SourceKind::Documents).await?;
        }
        versioned::sync(run, Listing { files, time, link: None }, &Objects { run, bucket }).await.map(Listed::Pages)
    }

    async fn explain_absence(&self, url: &str) -> Result<String> {
        let root = self.location.root();
        let key = url.strip_prefix(&root).map(|key| percent_decode_str(key).decode_utf8_lossy());
        let Some((key, (_, path))) = key.as_deref().and_then(|key| Some((key, self.location.split(key)?))) else {
            return Ok(format!("it lies outside {}", self.location.shown()));
        };
        let refusal = file_url(&root, key).and_then(|url| versioned::refusal(self.source, &url, path));
        Ok(refusal.unwrap_or_else(|| "the bucket had no such object at the last sync".into()))
    }
}

impl BucketOfDocuments<'_> {
    /// Whether more of the files are named as records are than as documents are.
    fn are_records(&self, files: &[ListedFile]) -> bool {
        let paths =
            files.iter().map(|file| &*file.path).filter(|path| versioned::out_of_scope(self.source, path).is_none());
        let (records, others): (Vec<&str>, Vec<&str>) = paths.partition(|path| is_record_name(path));
        let is_readme =
            |path: &str| path.rsplit('/').next().is_some_and(|name| name.to_lowercase().starts_with("readme"));
        let documents =
            others.into_iter().filter(|path| unstale_extract::has_document_extension(path) && !is_readme(path));
        records.len() > documents.count()
    }
}

/// Returns the bucket and all the objects that the location covers, or why they cannot be listed.
pub async fn objects_of(run: &Run, location: &BucketLocation) -> std::result::Result<(Bucket, Vec<Object>), String> {
    let bucket = Bucket::new(location, &run.context.config.fetch)?;
    let objects = bucket.list(|| run.count(|counts| counts.requests += 1)).await?;
    Ok((bucket, objects))
}

struct Objects<'a> {
    run: &'a Run,
    bucket: Bucket,
}

#[async_trait]
impl FileReader for Objects<'_> {
    async fn read(&self, file: &ListedFile) -> Content {
        self.run.count(|counts| counts.requests += 1);
        self.bucket.read(&file.key).await.map_or_else(Content::Unavailable, Content::Bytes)
    }
}
