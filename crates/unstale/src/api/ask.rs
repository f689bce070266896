//! Answers questions, and calls the `[[live]]` APIs that answers may draw on.

use serde::Serialize;
use serde_json::Value;

use super::{Answer, Error, Index, LiveTool, Query};

impl Index {
    /// Answers a question from the passages that it finds, and cites them.
    pub async fn ask(&self, question: impl Into<Query>) -> Result<Answer, Error> {
        self.ask_streaming(question, |_| {}).await
    }

    /// As [`Self::ask`], and calls `on_text` with each piece of the answer as it arrives.
    pub async fn ask_streaming(
        &self,
        question: impl Into<Query>,
        mut on_text: impl FnMut(&str) + Send,
    ) -> Result<Answer, Error> {
        let search = question.into().0;
        self.run(self.engine().answerer.ask(&search, &mut on_text)).await
    }

    /// Returns the `[[live]]` APIs of the configuration.
    pub fn live_tools(&self) -> Vec<LiveTool> {
        self.engine().answerer.live_tools()
    }

    /// Calls the `[[live]]` API of this name, with `arguments` that fit its schema.
    pub async fn call_live(&self, name: &str, arguments: &Value) -> Result<LiveReading, Error> {
        let (text, age_seconds) = self.run(self.engine().answerer.call_live(name, arguments)).await?;
        Ok(LiveReading { text, age_seconds })
    }
}

/// What a `[[live]]` API said.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LiveReading {
    /// The body of its reply.
    pub text: String,
    /// How long ago it said so, since a reply may come from the cache.
    pub age_seconds: f64,
}
