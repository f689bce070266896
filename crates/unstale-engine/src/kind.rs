//! Settles whether a source has documents, web pages or records. What its first sync finds stands from then on, so
//! that files which come and go cannot turn it into another kind and take its pages away.

use std::path::Path;

use unstale_core::config::{Location, Mode, Source, SourceKind};
use unstale_extract::records::read::is_record_name;

use crate::run::{Run, compute};
use crate::{Engine, Result, STORE, records};

impl Engine {
    pub(crate) async fn kind_of(&self, source: &Source) -> Result<SourceKind> {
        if let Some(kind) = source.kind {
            return Ok(kind);
        }
        let has_record_keys =
            source.id.is_some() || !source.columns.is_empty() || source.latest || source.mode == Mode::Append;
        Ok(match &source.location {
            Location::Stream { .. } => SourceKind::Stream,
            Location::Urls(_) | Location::UrlsFile(_) => SourceKind::Site,
            Location::Pushed => SourceKind::Records,
            _ if has_record_keys || self.was_settled_as(source, SourceKind::Records).await? => SourceKind::Records,
            // A `.json` may be a feed of pages, which only its content tells.
            Location::Site(url) if is_record_name(url.path()) && !url.path().to_lowercase().ends_with(".json") => {
                SourceKind::Records
            }
            Location::Site(_) => SourceKind::Site,
            Location::Path(_) if self.was_settled_as(source, SourceKind::Documents).await? => SourceKind::Documents,
            Location::Path(path) => self.kind_by_files(source, path).await?,
        })
    }

    async fn kind_by_files(&self, source: &Source, path: &Path) -> Result<SourceKind> {
        // A store from before documents were noted tells by its pages.
        let is_unnoted = self.store.note(&note_name(source, SourceKind::Documents)).await?.is_none();
        let has_file_pages = self.store.live_up_to(&source.name, "file://", 1).await? > 0;
        if is_unnoted && has_file_pages && !is_record_name(&path.to_string_lossy()) {
            return Ok(SourceKind::Documents);
        }
        let (source, path, scratch) = (source.clone(), path.to_owned(), self.folder.join(STORE));
        let holds_records = compute(move || records::holds_records(&source, &path, &scratch)).await?;
        Ok(if holds_records { SourceKind::Records } else { SourceKind::Documents })
    }

    /// A source that is pointed at another place is settled again, but one that moved with its index is not.
    async fn was_settled_as(&self, source: &Source, kind: SourceKind) -> Result<bool> {
        let Some(noted) = self.store.note(&note_name(source, kind)).await? else { return Ok(false) };
        Ok(match &source.location {
            Location::Path(path) => Path::new(&noted).ends_with(path.strip_prefix(&self.folder).unwrap_or(path)),
            location => place(location) == Some(noted),
        })
    }
}

impl Run {
    /// Notes that the source's place has given documents or records, whichever `kind` says.
    pub async fn settle_kind(&self, kind: SourceKind) -> Result<()> {
        let (store, name) = (&self.engine.store, note_name(&self.source, kind));
        let place = place(&self.source.location);
        if self.is_dry() || store.note(&name).await? == place {
            return Ok(());
        }
        let other = if kind == SourceKind::Records { SourceKind::Documents } else { SourceKind::Records };
        store.set_note(&note_name(&self.source, other), None).await?;
        Ok(store.set_note(&name, place).await?)
    }
}

fn note_name(source: &Source, kind: SourceKind) -> String {
    format!("source/{}/{}", source.name, if kind == SourceKind::Records { "records" } else { "documents" })
}

fn place(location: &Location) -> Option<String> {
    match location {
        Location::Path(path) => Some(path.display().to_string()),
        Location::Site(url) => Some(url.to_string()),
        _ => None,
    }
}
