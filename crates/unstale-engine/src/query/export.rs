//! Writes all that is searchable now in one of several formats, as a stream.

use std::io::{self, BufWriter, Write};

use unstale_core::Served;
use unstale_extract::export::{CsvWriter, PageFormat, PageWriter, ParquetWriter};

use super::ledger::Ledger;
use crate::{Advice, Error, Result};

/// The formats that an index can be exported in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ExportFormat {
    #[default]
    Jsonl,
    Csv,
    Parquet,
    Markdown,
    Text,
    LlmsTxt,
}

/// How much an export wrote.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Exported {
    /// The number of chunks.
    pub chunks: usize,
    /// The number of pages that they belong to.
    pub pages: usize,
    /// Chunks whose vector was asked for, and is still pending.
    pub without_vector: usize,
}

enum Writer<W: Write + Send> {
    Jsonl(W),
    Csv(Box<CsvWriter<W>>),
    Parquet(Box<ParquetWriter<W>>),
    Pages(PageWriter<W>),
}

impl Ledger {
    /// Writes every searchable chunk to `out`. `vectors` adds each chunk's vector, in JSON Lines and Parquet. The inner
    /// error is a failure to write to `out`.
    pub async fn export(
        &self,
        format: ExportFormat,
        vectors: bool,
        out: impl Write + Send,
    ) -> Result<io::Result<Exported>> {
        let model = match self.context.store.models().await?.active.filter(|model| model.dimensions.is_some()) {
            _ if !vectors => None,
            _ if !matches!(format, ExportFormat::Jsonl | ExportFormat::Parquet) => {
                return Err(Error::usage("only the formats jsonl and parquet hold vectors".into()));
            }
            None => {
                return Err(Error::failed("the index has no vectors yet; an [embedder] must make them".into())
                    .with_advice(Advice::Sync));
            }
            model => model,
        };
        let name = self.context.folder.file_name().unwrap_or_default().to_string_lossy();
        let mut writer = match Writer::new(format, BufWriter::new(out), &name, model.as_ref().map(|it| &*it.identity)) {
            Ok(writer) => writer,
            Err(error) => return Ok(Err(error)),
        };
        let (mut batches, mut done, mut last_page) = (self.chunks(), Exported::default(), None);
        while let Some(chunks) = batches.recv().await.transpose()? {
            let firsts: Vec<&Served> = chunks.iter().filter(|it| last_page.replace(it.page) != Some(it.page)).collect();
            (done.chunks, done.pages) = (done.chunks + chunks.len(), done.pages + firsts.len());
            let written = if let Writer::Pages(writer) = &mut writer {
                let documents = self.context.store.documents(firsts.iter().map(|chunk| chunk.page).collect()).await?;
                let mut pages =
                    firsts.iter().zip(&documents).filter_map(|(page, document)| Some((page, document.as_ref()?)));
                pages.try_for_each(|(page, document)| writer.write(page, document))
            } else if let Some(model) = &model {
                let vectors =
                    self.context.store.vectors(model.id, chunks.iter().map(|chunk| chunk.passage).collect()).await?;
                done.without_vector += vectors.iter().filter(|vector| vector.is_none()).count();
                chunks.iter().zip(vectors).try_for_each(|(chunk, vector)| writer.chunk(chunk, vector))
            } else {
                chunks.iter().try_for_each(|chunk| writer.chunk(chunk, None))
            };
            if let Err(error) = written {
                return Ok(Err(error));
            }
        }
        Ok(writer.finish().map(|()| done))
    }
}

impl<W: Write + Send> Writer<W> {
    fn new(format: ExportFormat, out: W, name: &str, model: Option<&str>) -> io::Result<Self> {
        Ok(match format {
            ExportFormat::Jsonl => Self::Jsonl(out),
            ExportFormat::Csv => Self::Csv(Box::new(CsvWriter::new(out)?)),
            ExportFormat::Parquet => Self::Parquet(Box::new(ParquetWriter::new(out, model)?)),
            ExportFormat::Markdown => Self::Pages(PageWriter::new(out, PageFormat::Markdown, name)?),
            ExportFormat::Text => Self::Pages(PageWriter::new(out, PageFormat::Text, name)?),
            ExportFormat::LlmsTxt => Self::Pages(PageWriter::new(out, PageFormat::LlmsTxt, name)?),
        })
    }

    fn chunk(&mut self, chunk: &Served, vector: Option<Vec<f32>>) -> io::Result<()> {
        #[derive(serde::Serialize)]
        struct Line<'a> {
            #[serde(flatten)]
            chunk: &'a Served,
            #[serde(skip_serializing_if = "Option::is_none")]
            vector: Option<Vec<f32>>,
        }
        match self {
            Self::Jsonl(out) => {
                serde_json::to_writer(&mut *out, &Line { chunk, vector })?;
                out.write_all(b"\n")
            }
            Self::Csv(writer) => writer.write(chunk),
            Self::Parquet(writer) => writer.write(chunk, vector),
            Self::Pages(_) => Ok(()),
        }
    }

    fn finish(self) -> io::Result<()> {
        match self {
            Self::Jsonl(mut out) => out.flush(),
            Self::Csv(writer) => writer.finish(),
            Self::Parquet(writer) => writer.finish(),
            Self::Pages(writer) => writer.finish(),
        }
    }
}
