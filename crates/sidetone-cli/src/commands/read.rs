//! `sidetone read`.

use std::io::IsTerminal;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sidetone::model::ResourceContents;

use crate::exit::Exit;
use crate::output;
use crate::session::{Session, SessionArgs};

#[derive(clap::Args)]
pub struct Args {
    /// The resource's URI
    uri: String,

    #[command(flatten)]
    session: SessionArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    let work = async |session: &Session| {
        let result = session.show(session.client.read_resource(&args.uri)).await?;
        if args.session.json {
            output::json(&result).await?;
        } else if std::io::stdout().is_terminal() {
            output::text(&result.contents.iter().map(output::describe_resource).collect::<Vec<_>>().join("\n")).await?;
        } else {
            output::bytes(result.contents.into_iter().map(exact_bytes).collect::<Result<Vec<_>>>()?.join(&b'\n'))
                .await?;
        }
        Ok(Exit::Success)
    };
    args.session.run(work).await
}

fn exact_bytes(contents: ResourceContents) -> Result<Vec<u8>> {
    match (contents.text, contents.blob) {
        (None, Some(blob)) => BASE64_STANDARD
            .decode(blob)
            .map_err(|error| Exit::Connection.error(format!("the server's blob is not Base64: {error}"))),
        (text, _) => Ok(text.unwrap_or_default().into()),
    }
}
