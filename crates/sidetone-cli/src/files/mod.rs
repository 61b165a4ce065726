//! `sidetone files`: a read-only file server, written with the library's public API alone.
//!
//! No handler here throttles, redacts, seals or filters by caller. The library does that.

mod key;
mod listings;
mod resources;
mod rules;
mod search;
mod tree;
mod uri;
mod walk;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sidetone::model::{Object, ToolAnnotations};
use sidetone::{ConfigError, Item, Next, Request, Response, Server, Template, Tool};
use sidetone_otel::Telemetry;
use tokio::time::timeout;

use crate::config::from_home;
use crate::exit::Exit;
use tree::Tree;
use watch::Watch;

#[derive(clap::Args)]
pub struct Args {
    /// The directory to serve
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
    /// Serve Streamable HTTP at this address (HOST:PORT, or a port on loopback) instead of stdio
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
    /// Log each request on stderr, in this format. Otherwise only warnings are logged; RUST_LOG overrides either
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json"])]
    log_format: Option<String>,
    /// Serve Prometheus metrics at http://ADDR/metrics
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
}

struct State {
    tree: Arc<Tree>,
    watch: Watch,
}

type Context = sidetone::Context<State>;

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let dir = from_home(&args.dir);
    // Reading it fails now, with the system's reason, for what is not a directory or may not be read.
    let root = dir.read_dir().and_then(|_| dir.canonicalize());
    let root = root.map_err(|error| Exit::Usage.error(format!("cannot serve {}: {error}", args.dir.display())))?;
    let mut telemetry = Telemetry::new("sidetone-files")
        .log_filter(if args.log_format.is_some() { "info" } else { "warn" })
        .json_logs(args.log_format.as_deref() == Some("json"));
    if let Some(address) = args.metrics {
        telemetry = telemetry.metrics(address);
    }
    let _flushes_when_dropped = telemetry.install()?;

    let server = server(root)?;
    match args.http {
        Some(address) => server.serve_http(address).await?,
        None => server.serve_stdio().await?,
    }
    Ok(Exit::Success)
}

fn server(root: PathBuf) -> Result<Server<State>, ConfigError> {
    let key = key::for_root(&root);
    let tree = Arc::new(Tree::new(root, key::file()));
    let search = Tool::new("search", search::DESCRIPTION)
        .title("Search files")
        .annotations(ToolAnnotations::new().read_only(true).open_world(false));
    let file = Template::new(tree.uris.template(), "file")
        .description("A file, by its path in the served directory")
        .complete("path", resources::complete);

    Server::builder("sidetone-files", env!("CARGO_PKG_VERSION"))
        .instructions(format!(
            "Read-only access to {}. Find lines with `search`, and read a whole file as the resource {}.",
            tree.root().display(),
            tree.uris.template(),
        ))
        .sealing_keys([key])
        .state(State { tree: tree.clone(), watch: Watch::default() })
        .visibility(move |_caller, item| match item {
            Item::Resource(uri) => tree.uris.path(uri).is_some_and(|path| tree.shows_file(&path)),
            _ => true,
        })
        .middleware(keep_current)
        .notification("notifications/initialized", watch_for_session)
        .tool(search, search::search)
        .resource_list(resources::list)
        .template(file, resources::read)
        .build()
}

/// Each request sees the ignore files as they are now, and the watch starts once someone could be told of a change.
async fn keep_current(cx: Context, request: Request, next: Next) -> sidetone::Result<Response> {
    cx.state().tree.reload_rules();
    match request.method() {
        "subscriptions/listen" | "resources/subscribe" => *watch::start(&cx).wait().await,
        "resources/list" if !cx.revision().is_modern() => {
            let _too_large_to_wait_for = timeout(Duration::from_millis(100), watch::start(&cx).wait()).await;
        }
        _ => {}
    }
    next.run(request).await
}

/// A legacy session hears of changes to the list without asking.
async fn watch_for_session(cx: Context, _: Object) -> sidetone::Result<()> {
    watch::start(&cx);
    Ok(())
}
