//! `export`. A file appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::Args;
use unstale::{ErrorKind, ExportFormat, Exported, Index};

use super::exit::{Error, Exit, Result};
use super::output::counted;
use super::{Context, flags, log};

#[derive(Args)]
pub struct Export {
    /// Chunks as jsonl, csv or parquet; whole pages as markdown or text; or an llms-txt [default: by the file's
    /// extension, else jsonl]
    #[arg(long, value_parser = flags::one_of::<ExportFormat>(&["jsonl", "csv", "parquet", "markdown", "text", "llms-txt"]))]
    format: Option<ExportFormat>,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Add each chunk's vector, in jsonl and parquet
    #[arg(long)]
    vectors: bool,
}

impl Export {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let path = self.output.filter(|path| path != Path::new("-"));
        let format = self.format.unwrap_or_default();
        let index = context.open().await?;
        let Exported { chunks, pages, without_vector, .. } = match &path {
            Some(path) => export_to_file(&index, self.format, self.vectors, path).await?,
            None if format == ExportFormat::Parquet && io::stdout().is_terminal() => {
                return Err(Error::usage("Parquet is not for a terminal; name a file with -o"));
            }
            None if context.json && format != ExportFormat::Jsonl => {
                return Err(Error::usage("with --json, standard output is JSON only; name a file with -o"));
            }
            None => index.export(format, self.vectors, io::stdout()).await??,
        };
        if let Some(path) = path {
            log::note(&format!(
                "wrote {} of {} to {}",
                counted(chunks, "chunk"),
                counted(pages, "page"),
                path.display()
            ));
        }
        if without_vector > 0 {
            log::warning(&format!("{} without a vector\nRun `unstale sync` first", counted(without_vector, "chunk")));
        }
        Ok(Exit::attention_if(without_vector > 0))
    }
}

fn format_of(path: &Path) -> Option<ExportFormat> {
    Some(match path.extension()?.to_ascii_lowercase().to_str()? {
        "csv" => ExportFormat::Csv,
        "parquet" => ExportFormat::Parquet,
        "md" => ExportFormat::Markdown,
        "txt" if path.file_name()?.eq_ignore_ascii_case("llms.txt") => ExportFormat::LlmsTxt,
        "txt" => ExportFormat::Text,
        _ => return None,
    })
}

/// Exports to a file, by default in the format that its name suggests.
pub async fn export_to_file(
    index: &Index,
    format: Option<ExportFormat>,
    vectors: bool,
    path: &Path,
) -> std::result::Result<Exported, unstale::Error> {
    let format = format.or_else(|| format_of(path)).unwrap_or_default();
    let failed =
        |error: io::Error| unstale::Error::new(ErrorKind::Failed, format!("cannot write {}: {error}", path.display()));
    // A pipe or a device is written where it is.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return index.export(format, vectors, File::create(path).map_err(failed)?).await?.map_err(failed);
    }
    let real = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let draft = tempfile::Builder::new().make_in(real.parent().unwrap_or(&real), |draft| File::create_new(draft));
    let draft = draft.map_err(|error| failed(error.kind().into()))?;
    let exported = index.export(format, vectors, draft.as_file()).await?.map_err(failed)?;
    if let Ok(old) = fs::metadata(&real) {
        draft.as_file().set_permissions(old.permissions()).map_err(failed)?;
    }
    draft.persist(&real).map_err(|error| failed(error.error))?;
    Ok(exported)
}
