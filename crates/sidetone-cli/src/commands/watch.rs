//! `sidetone watch`.

use anyhow::Result;
use serde_json::json;
use sidetone::client::Notice;
use sidetone::model::SubscriptionFilter;

use crate::exit::Exit;
use crate::session::{Session, SessionArgs};
use crate::{output, text};

#[derive(clap::Args)]
pub struct Args {
    /// Resources to watch, besides the lists of tools, prompts and resources
    #[arg(value_name = "URI")]
    uris: Vec<String>,

    /// Stop after this many notices [default: at Ctrl-C]
    #[arg(short, long)]
    count: Option<u64>,

    #[command(flatten)]
    session: SessionArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut filter = SubscriptionFilter::new().tools(true).prompts(true).resources(true);
    filter.uris = (!args.uris.is_empty()).then(|| args.uris.clone());
    let work = async |session: &Session| {
        let mut notices = session.client.subscribe(filter).await?;
        let agreed = notices.filter();
        if let Some(uri) = args.uris.iter().find(|uri| !agreed.uris.iter().flatten().any(|agreed| agreed == *uri)) {
            return Err(Exit::Failed.error(format!("the server does not agree to watch {uri}")));
        }
        session.screen.note(&format!("watching {}", subjects(agreed)));

        let mut seen = 0;
        while args.count.is_none_or(|count| seen < count) {
            let Some(notice) = notices.next().await.transpose()? else {
                session.screen.note("the server ended the subscription");
                break;
            };
            seen += u64::from(print(notice, args.session.json).await?);
        }
        Ok(Exit::Success)
    };
    args.session.run(work).await
}

fn subjects(filter: &SubscriptionFilter) -> String {
    let lists = [("tools", filter.tools), ("prompts", filter.prompts), ("resources", filter.resources)];
    let lists = lists.into_iter().filter(|(_, agreed)| *agreed == Some(true)).map(|(name, _)| name);
    let subjects: Vec<_> = lists.chain(filter.uris.iter().flatten().map(String::as_str)).collect();
    if subjects.is_empty() { "nothing: the server announces no changes".to_owned() } else { subjects.join(", ") }
}

/// Returns whether it was a notice of a change.
async fn print(notice: Notice, as_json: bool) -> std::io::Result<bool> {
    let (line, value) = match notice {
        Notice::ToolsChanged => ("tools changed".to_owned(), json!({ "changed": "tools" })),
        Notice::PromptsChanged => ("prompts changed".to_owned(), json!({ "changed": "prompts" })),
        Notice::ResourcesChanged => ("resources changed".to_owned(), json!({ "changed": "resources" })),
        Notice::ResourceUpdated(uri) => (format!("updated {uri}"), json!({ "changed": "resource", "uri": uri })),
        _ => return Ok(false),
    };
    if as_json {
        output::json(&value).await?;
    } else {
        output::text(&text::line(&line)).await?;
    }
    Ok(true)
}
