//! The methods that read an index. Each gives the JSON of the HTTP route that does the same, where there is one.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use unstale::command::export_to_file;
use unstale::{Candidate, ChangeQuery, Error, Index, PageQuery, PageState, Question, ShowOptions, TrialOptions};

use super::to_json;
use crate::arguments::{Arguments, usage};

pub async fn search(index: Index, arguments: Arguments) -> Result<String, Error> {
    let query = arguments.query(arguments.required("query")?)?;
    let mut found = index.search(query.clone()).await?;
    if found.hits.is_empty() {
        found.problems.extend(index.misspelt_filter(&query).await?);
    }
    to_json(&found)
}

pub async fn ask(index: Index, arguments: Arguments, on_text: UnboundedSender<String>) -> Result<String, Error> {
    let question = arguments.query(arguments.required("question")?)?;
    to_json(&index.ask_streaming(question, move |piece| drop(on_text.send(piece.to_owned()))).await?)
}

pub async fn check(index: Index, arguments: Arguments) -> Result<String, Error> {
    let chunks = index.check(&arguments.list("ids")?, arguments.duration("max_age")?).await?;
    to_json(&json!({ "chunks": chunks }))
}

pub async fn pages(index: Index, arguments: Arguments) -> Result<String, Error> {
    let limit = arguments.required("limit")?;
    let query = PageQuery {
        source: arguments.text("source")?,
        state: arguments.read("state", |name| PageState::named(name).ok_or("there is no such state".into()))?,
        failing: arguments.flag("failing")?,
        containing: arguments.text("containing")?,
        after: arguments.get("after")?.unwrap_or(0),
        limit,
        ..PageQuery::default()
    };
    let pages = index.pages(query).await?;
    let next = last_of_full(&pages, limit).map(|page| page.id);
    to_json(&json!({ "pages": pages, "next": next }))
}

/// Returns the item after which a list goes on. A list that is shorter than its limit has ended.
fn last_of_full<T>(items: &[T], limit: usize) -> Option<&T> {
    if items.len() == limit { items.last() } else { None }
}

pub async fn changes(index: Index, arguments: Arguments) -> Result<String, Error> {
    let limit = arguments.required("limit")?;
    let query = ChangeQuery {
        after: arguments.get("after")?.unwrap_or(0),
        before: arguments.get("before")?,
        since: arguments.time("since")?,
        url: arguments.text("url")?,
        source: arguments.text("source")?,
        kind: arguments.text("kind")?,
        field: arguments.text("field")?,
        direction: arguments.get("direction")?,
        newest: arguments.flag("newest")?,
        limit,
        ..ChangeQuery::default()
    };
    let changes = index.changes_matching(query).await?;
    let next = last_of_full(&changes, limit).map(|change| change.seq);
    to_json(&json!({ "changes": changes, "next": next }))
}

pub async fn show(index: Index, arguments: Arguments) -> Result<String, Error> {
    let url: String = arguments.required("url")?;
    let shown = index.show(&url, &show_options(&arguments)?).await?;
    to_json(&json!({ "page": shown.page, "section": shown.section, "text": shown.text }))
}

pub async fn outline(index: Index, arguments: Arguments) -> Result<String, Error> {
    let url: String = arguments.required("url")?;
    to_json(&index.outline(&url, &show_options(&arguments)?).await?)
}

fn show_options(arguments: &Arguments) -> Result<ShowOptions, Error> {
    Ok(ShowOptions {
        source: arguments.text("source")?,
        as_of: arguments.time("as_of")?,
        format: arguments.get("format")?.unwrap_or_default(),
    })
}

pub async fn versions(index: Index, arguments: Arguments) -> Result<String, Error> {
    let url: String = arguments.required("url")?;
    let source = arguments.text("source")?;
    let limit: usize = arguments.required("limit")?;
    let versions = index.versions(&url, source.as_deref(), arguments.get("before")?, limit).await?;
    let next = last_of_full(&versions, limit).map(|version| version.id);
    to_json(&json!({ "versions": versions, "next": next }))
}

pub async fn compare(index: Index, arguments: Arguments) -> Result<String, Error> {
    let url: String = arguments.required("url")?;
    let source = arguments.text("source")?;
    to_json(&index.compare(&url, source.as_deref(), arguments.required("old")?, arguments.required("new")?).await?)
}

pub async fn explain(index: Index, arguments: Arguments) -> Result<String, Error> {
    let explanations = index.explain(&arguments.required::<String>("url")?).await?;
    to_json(&json!({ "sources": explanations }))
}

pub async fn status(index: Index) -> Result<String, Error> {
    to_json(&index.status().await?)
}

pub async fn overview(index: Index) -> Result<String, Error> {
    to_json(&index.overview().await?)
}

pub async fn activity(index: Index) -> Result<String, Error> {
    to_json(&index.activity().await?)
}

pub async fn history(index: Index, arguments: Arguments) -> Result<String, Error> {
    let span = arguments.duration("span")?.ok_or_else(|| usage("`span` is missing"))?;
    to_json(&index.history(span).await?)
}

pub async fn evaluate(index: Index, arguments: Arguments) -> Result<String, Error> {
    to_json(&index.evaluate(&questions(&arguments)?, &arguments.query(String::new())?).await?)
}

pub async fn try_embedder(index: Index, arguments: Arguments) -> Result<String, Error> {
    let candidate = match (arguments.text("model")?, arguments.text("config")?) {
        (Some(model), None) => Candidate::Model(model),
        (None, Some(config)) => Candidate::Config(config),
        _ => return Err(usage("give either `model` or `config`")),
    };
    let mut options = TrialOptions::new(candidate);
    options.sample = arguments.get("sample")?.unwrap_or(options.sample);
    options.dry_run = arguments.flag("dry_run")?;
    to_json(&index.try_embedder(&questions(&arguments)?, &arguments.query(String::new())?, &options).await?)
}

fn questions(arguments: &Arguments) -> Result<Vec<Question>, Error> {
    #[derive(Deserialize)]
    struct Labelled {
        text: String,
        relevant: Vec<String>,
    }
    let questions: Vec<Labelled> = arguments.required("questions")?;
    Ok(questions.into_iter().map(|question| Question::new(question.text, question.relevant)).collect())
}

pub async fn export(index: Index, arguments: Arguments) -> Result<String, Error> {
    let path: PathBuf = arguments.required("path")?;
    let written = export_to_file(&index, arguments.get("format")?, arguments.flag("vectors")?, &path).await?;
    to_json(&json!({ "chunks": written.chunks, "pages": written.pages, "without_vector": written.without_vector }))
}

pub fn live_tools(index: &Index) -> Result<String, Error> {
    let tools = index.live_tools().into_iter();
    let tools = tools.map(|tool| json!({ "name": tool.name, "description": tool.description, "schema": tool.schema }));
    to_json(&tools.collect::<Value>())
}

pub async fn call_live(index: Index, arguments: Arguments) -> Result<String, Error> {
    let name: String = arguments.required("name")?;
    to_json(&index.call_live(&name, &arguments.required::<Value>("arguments")?).await?)
}

pub fn is_hook_signed(index: &Index, arguments: &Arguments, body: &[u8]) -> Result<String, Error> {
    let source: String = arguments.required("source")?;
    let headers = arguments.pairs("headers")?;
    to_json(&index.is_hook_signed(&source, |name| headers.get(name).map(String::as_str), body))
}
