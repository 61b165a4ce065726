//! A whole server: one tool, on stdio.

use sidetone::{Context, Level, Progress, Server, Tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Echo {
    /// The text to send back.
    text: String,
}

async fn echo(cx: Context, args: Echo) -> sidetone::Result<String> {
    cx.progress(Progress::new(1).total(2).message("echoing"));
    cx.log(Level::Info, "echo invoked");
    Ok(args.text)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let server = Server::builder("hello", "1.0.0").tool(Tool::new("echo", "Sends text back"), echo).build()?;
    Ok(server.serve_stdio().await?)
}
