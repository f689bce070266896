//! Whether a source delivers records, and the files that make up its delivery now.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use unstale_core::config::{Location, Mode, Source, SourceKind};
use unstale_extract::records::Normaliser;
use unstale_extract::records::read::is_record_name;

use super::parcel::Parcel;
use crate::files::{self, Walked};
use crate::run::{Run, compute};
use crate::{Engine, Result, now, web};

/// The files of one delivery, oldest first.
#[derive(Default)]
pub struct Found {
    pub parcels: Vec<Parcel>,
    /// What could not be had, and why.
    pub missing: Vec<String>,
}

/// Whether the source's pages are the records of some files, which are read whole.
pub async fn is_delivered(engine: &Engine, source: &Source) -> Result<bool> {
    Ok(source.location != Location::Pushed && engine.kind_of(source).await? == SourceKind::Records)
}

/// Guesses from the files at `path` whether they are records rather than documents.
pub fn holds_records(source: &Source, path: &Path, scratch: &Path) -> bool {
    let Walked { files, single, .. } = files::walk(source, path);
    let is_text = |file: &Path| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("txt"));
    match &files[..] {
        _ if has_record_name(path) => true,
        [file] if single => (is_text(file) || !files::is_document(file)) && opens_with_a_record(source, file, scratch),
        _ => {
            let is_readme = |file: &PathBuf| file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("readme"));
            let documents = files.iter().filter(|file| files::is_document(file) && !is_readme(file)).count();
            files.iter().filter(|file| has_record_name(file)).count() > documents
        }
    }
}

fn has_record_name(file: &Path) -> bool {
    is_record_name(&file.to_string_lossy())
}

fn opens_with_a_record(source: &Source, file: &Path, scratch: &Path) -> bool {
    let normaliser = Normaliser::new(source);
    let rows =
        Parcel::of_file(file.into(), String::new(), now()).ok().and_then(|it| it.rows(&normaliser, scratch).ok());
    let first = rows.and_then(|mut rows| rows.next()?.ok());
    first.is_some_and(|row| row.object.len() > 1 && normaliser.entry(row.object).is_ok())
}

pub async fn find(run: &Arc<Run>) -> Result<Found> {
    match run.source.location.clone() {
        Location::Site(url) => {
            let name = url[..url::Position::AfterPath].to_owned();
            Ok(match web::download(run, &url).await? {
                Ok(file) => Found { parcels: vec![Parcel::of_download(file, name, now())], missing: Vec::new() },
                Err(cause) => Found { parcels: Vec::new(), missing: vec![format!("{name} cannot be read: {cause}")] },
            })
        }
        Location::Path(path) => {
            let run = run.clone();
            compute(move || on_disk(&run.source, &path, &run.engine.folder)).await
        }
        _ => Ok(Found::default()),
    }
}

fn on_disk(source: &Source, path: &Path, folder: &Path) -> Found {
    let Walked { files, unreadable, single, .. } = files::walk(source, path);
    let mut found = Found { parcels: Vec::new(), missing: unreadable.into_iter().map(|(_, cause)| cause).collect() };
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    // A glob that names an extension means it. Spark leaves `_SUCCESS`, and Excel `~$feed.csv`.
    let is_named = |file: &Path| path.extension().is_some() && file.extension() == path.extension();
    let is_aside = |file: &Path| file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['_', '~']));
    for file in
        files.into_iter().filter(|file| single || ((has_record_name(file) || is_named(file)) && !is_aside(file)))
    {
        let name = unstale_core::printable(&file.strip_prefix(&folder).unwrap_or(&file).to_string_lossy()).into_owned();
        match Parcel::of_file(file, name.clone(), now()) {
            Ok(parcel) => found.parcels.push(parcel),
            Err(error) => found.missing.push(format!("{name} cannot be read: {error}")),
        }
    }
    // Deliveries that are appended may be cleared away once they are read.
    if found.parcels.is_empty() && found.missing.is_empty() && source.mode == Mode::Snapshot {
        found.missing.push(format!("{} has no JSON Lines, JSON, CSV or Parquet file", path.display()));
    }
    found.parcels.sort_by_key(|parcel| (parcel.dated, parcel.modified));
    if source.latest {
        let older = match found.parcels.last().and_then(|newest| newest.dated) {
            Some(date) => found.parcels.partition_point(|parcel| parcel.dated < Some(date)),
            None => found.parcels.len().saturating_sub(1),
        };
        found.parcels.drain(..older);
    }
    found
}
