//! Turns the name of a method and its arguments into a job. Each only reads arguments and calls the library.

mod reading;
mod standalone;
mod writing;

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use tokio::sync::mpsc::UnboundedSender;
use unstale::{Error, ErrorKind, OpenOptions};

use crate::arguments::{Arguments, usage};
use crate::call::Job;
use crate::session::Shared;

pub struct Request {
    pub shared: Arc<Shared>,
    pub method: String,
    /// A JSON object.
    pub arguments: String,
    /// Records, or the body of a hook.
    pub body: Vec<u8>,
    /// Takes the pieces of an answer.
    pub on_text: UnboundedSender<String>,
}

pub fn start(request: Request) -> Result<Job, Error> {
    let Request { shared, method, arguments, body, on_text } = request;
    let arguments = Arguments::parse(&arguments)?;
    let index = || shared.index();
    Ok(match method.as_str() {
        "open" => Box::pin(open(shared, arguments)),
        "close" => Box::pin(async move {
            shared.close().await;
            to_json(&())
        }),

        "search" => Box::pin(reading::search(index()?, arguments)),
        "ask" => Box::pin(reading::ask(index()?, arguments, on_text)),
        "check" => Box::pin(reading::check(index()?, arguments)),
        "pages" => Box::pin(reading::pages(index()?, arguments)),
        "changes" => Box::pin(reading::changes(index()?, arguments)),
        "show" => Box::pin(reading::show(index()?, arguments)),
        "outline" => Box::pin(reading::outline(index()?, arguments)),
        "versions" => Box::pin(reading::versions(index()?, arguments)),
        "compare" => Box::pin(reading::compare(index()?, arguments)),
        "explain" => Box::pin(reading::explain(index()?, arguments)),
        "status" => Box::pin(reading::status(index()?)),
        "overview" => Box::pin(reading::overview(index()?)),
        "activity" => Box::pin(reading::activity(index()?)),
        "history" => Box::pin(reading::history(index()?, arguments)),
        "evaluate" => Box::pin(reading::evaluate(index()?, arguments)),
        "try_embedder" => Box::pin(reading::try_embedder(index()?, arguments)),
        "export" => Box::pin(reading::export(index()?, arguments)),
        "call_live" => Box::pin(reading::call_live(index()?, arguments)),
        "live_tools" => ready(reading::live_tools(&index()?)),
        "source_names" => ready(to_json(&index()?.source_names())),
        "hide_secrets" => ready(to_json(&index()?.redactor().hide(&arguments.required::<String>("text")?))),
        "has_token" => ready(to_json(&index()?.has_token())),
        "takes_hooks" => ready(to_json(&index()?.takes_hooks(&arguments.required::<String>("source")?))),
        "accepts_token" => ready(to_json(&index()?.accepts_token(&arguments.required::<String>("token")?))),
        "is_hook_signed" => ready(reading::is_hook_signed(&index()?, &arguments, &body)),

        "add" => Box::pin(writing::add(index()?, arguments)),
        "add_website" => Box::pin(writing::add_website(index()?, arguments)),
        "remove_website" => Box::pin(writing::remove_website(index()?, arguments)),
        "remove" => Box::pin(writing::remove(index()?, arguments)),
        "sync" => Box::pin(writing::sync(index()?, arguments)),
        "accept_removals" => Box::pin(writing::accept_removals(index()?, arguments)),
        "reprocess" => Box::pin(writing::reprocess(index()?, arguments)),
        "request_check" => Box::pin(writing::request_check(index()?, arguments)),
        "request_embedding" => {
            index()?.request_embedding();
            ready(to_json(&()))
        }
        "push_records" => Box::pin(writing::push_records(index()?, arguments, body)),
        "delete_record" => Box::pin(writing::delete_record(index()?, arguments)),
        "verify" => Box::pin(writing::verify(index()?, arguments)),
        "migrate" => Box::pin(writing::migrate(index()?)),
        "keep_fresh" => Box::pin(writing::keep_fresh(index()?, arguments)),
        "reload" => ready(index()?.reload().and_then(|()| to_json(&()))),

        "audit" => Box::pin(standalone::audit(shared, arguments)),
        "extract" => Box::pin(standalone::extract(arguments)),
        "simulate" => Box::pin(standalone::simulate(arguments)),
        "read_questions" => ready(standalone::read_questions(&arguments)),
        _ => return Err(usage(format!("there is no method `{method}`"))),
    })
}

/// Opens the session's index, and returns its folder.
async fn open(shared: Arc<Shared>, arguments: Arguments) -> Result<String, Error> {
    let options = OpenOptions::new().must_exist(arguments.flag("must_exist")?);
    let options = arguments.text("config")?.into_iter().fold(options, OpenOptions::config);
    let index = options.open(arguments.required::<PathBuf>("folder")?).await?;
    shared.adopt(&index);
    to_json(&index.folder())
}

fn ready(ended: Result<String, Error>) -> Job {
    Box::pin(std::future::ready(ended))
}

fn to_json(result: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(result).map_err(|error| Error::new(ErrorKind::Failed, error.to_string()))
}
