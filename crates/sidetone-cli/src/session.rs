//! What every client command does around its own work: connect, obey Ctrl-C, and close.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use sidetone::client::{Call, Client, ClientBuilder, ClientError, Direction};
use sidetone::{Level, Redactor, Revision};

use crate::exit::Exit;
use crate::form::Forms;
use crate::screen::Screen;
use crate::target::{TOKEN_VARIABLE, Target, TargetArgs};

/// How long a server may ignore the question of its era, unless `--timeout` is shorter.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// Masking a shorter header value wherever it appears would hide ordinary text.
const SHORTEST_SECRET: usize = 8;
const JUNK_WARNINGS: usize = 3;

#[derive(clap::Args)]
#[group(skip)]
pub struct SessionArgs {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,

    /// Show the server's logs from this level up: debug, info, notice, warning, error, critical, alert or emergency
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,

    /// Show no progress and no logs
    #[arg(short, long, conflicts_with = "log_level")]
    quiet: bool,

    /// Cancel a request that takes longer, in seconds or as in 500ms [default: 60 s of silence, or 30 min in all]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,

    /// Use this revision, such as 2025-11-25 [default: the server's newest]
    #[arg(long, value_name = "REVISION")]
    protocol: Option<Revision>,

    /// Show each frame on stderr, with credentials masked
    #[arg(long)]
    wire: bool,

    /// Show what the server's command writes to its stderr
    #[arg(long)]
    show_stderr: bool,

    #[command(flatten)]
    pub target: TargetArgs,
}

pub struct Session {
    pub client: Client,
    pub screen: Arc<Screen>,
    quiet: bool,
    timeout: Option<Duration>,
}

impl Session {
    /// Awaits a call, and shows its progress and logs meanwhile.
    pub async fn show<T: 'static>(&self, mut call: Call<'static, T>) -> Result<T, ClientError> {
        if let Some(timeout) = self.timeout {
            call = call.total_timeout(timeout);
        }
        if self.quiet { call.await } else { self.screen.follow(call).await }
    }
}

impl SessionArgs {
    /// However `work` ends, its calls are cancelled on the wire and the server is closed before this returns.
    pub async fn run(&self, work: impl AsyncFnOnce(&Session) -> Result<Exit>) -> Result<Exit> {
        let target = self.target.resolve()?;
        let screen = Arc::new(Screen::new(redactor(&target)));
        let mut interrupted = std::pin::pin!(interruption()?);
        let client = tokio::select! {
            client = connect(self.builder(&screen, &target), &target) => client?,
            () = &mut interrupted => return Ok(Exit::Interrupted),
        };
        let session = Session { client, screen, quiet: self.quiet, timeout: self.timeout };
        let outcome = tokio::select! {
            outcome = work(&session) => outcome,
            () = interrupted => Ok(Exit::Interrupted),
        };
        if matches!(outcome, Ok(Exit::Interrupted)) {
            session.screen.note("interrupted");
        }
        session.client.close().await;
        outcome
    }

    fn builder(&self, screen: &Arc<Screen>, target: &Target) -> ClientBuilder {
        let forms = Arc::new(Forms::new(screen.clone()));
        let mut builder = builder().on_elicit(move |request| {
            let forms = forms.clone();
            async move { Ok(forms.ask(request).await) }
        });
        if !self.quiet {
            let screen = screen.clone();
            builder = builder.log_level(self.log_level).on_log(move |message| screen.log(&message));
        }
        if self.wire {
            let screen = screen.clone();
            builder = builder.on_frame(move |direction, frame| screen.frame(direction, frame));
        } else if !self.quiet && matches!(target, Target::Command(_)) {
            builder = builder.on_frame(warn_of_junk(screen.clone()));
        }
        if self.show_stderr {
            let screen = screen.clone();
            builder = builder.on_stderr(move |line| screen.note(&format!("stderr: {line}")));
        }
        if let Some(timeout) = self.timeout {
            builder = builder.timeout(timeout).total_timeout(timeout);
            builder = builder.probe_timeout(timeout.min(PROBE_TIMEOUT)).connect_timeout(timeout);
        }
        match self.protocol {
            Some(revision) => builder.revision(revision),
            None => builder,
        }
    }
}

/// A stray print in front of a response loses it, and the person should not wait for a timeout to hear of that.
fn warn_of_junk(screen: Arc<Screen>) -> impl Fn(Direction, &[u8]) {
    let warnings = AtomicUsize::new(0);
    move |_, frame| {
        if !frame.starts_with(b"{") && warnings.fetch_add(1, Ordering::Relaxed) < JUNK_WARNINGS {
            let start = String::from_utf8_lossy(&frame[..frame.len().min(200)]);
            screen.note(&format!("warning: ignored output that is not MCP: {start}"));
        }
    }
}

pub fn builder() -> ClientBuilder {
    Client::builder("sidetone", env!("CARGO_PKG_VERSION"))
}

async fn connect(mut builder: ClientBuilder, target: &Target) -> Result<Client> {
    let connected = match target {
        Target::Command(program) => builder.connect_command(program.command()).await,
        Target::Url { url, headers } => {
            for (name, value) in headers {
                builder = builder.header(name, value);
            }
            builder.connect_url(url).await
        }
    };
    connected.map_err(|error| match error {
        ClientError::Invalid(_) => Exit::Usage.error(error),
        ClientError::Unauthorized(_) => {
            Exit::Connection.error(format!("{error}\nA bearer token is taken from {TOKEN_VARIABLE}."))
        }
        ClientError::Rpc(_) => Exit::Connection.error(format!("the server refused to open the connection: {error}")),
        _ => Exit::Connection.error(error),
    })
}

/// Knows the credentials that this run holds, whatever they look like.
fn redactor(target: &Target) -> Redactor {
    let Target::Url { headers, .. } = target else { return Redactor::new() };
    let values = headers.iter().filter_map(|(_, value)| value.split_whitespace().last());
    values.filter(|value| value.len() >= SHORTEST_SECRET).fold(Redactor::new(), Redactor::value)
}

/// Listens from now on. A server is in a process group of its own, so no signal reaches it but through us.
#[cfg(unix)]
pub fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let mut quit = signal(SignalKind::quit())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
            _ = quit.recv() => {}
        }
    })
}

#[cfg(windows)]
pub fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}

pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a time above zero, such as 30, 0.5, 500ms or 2m")
}
