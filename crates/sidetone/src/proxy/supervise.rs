//! A link's life: connecting, passing on what the server says of its own accord, and closing.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::host::{HostKey, host_info};
use super::link::Link;
use super::own_fields::of_notice;
use super::questions::answer_request;
use super::settings::{Connect, Settings, Source};
use crate::client::{Client, ClientBuilder, ClientError, Notice, Reconnect};
use crate::protocol::jsonrpc::{Params, encode};
use crate::protocol::model::{Implementation, Object, SubscriptionFilter};
use crate::protocol::revision::Revision;
use crate::protocol::spelling::Spelled;
use crate::request::{Account, Activity, Origin, Principal, RequestHead, RequestState};
use crate::support::backoff::Backoff;
use crate::support::json::on_one_line;
use crate::telemetry::operator::{forward_line, report};
use crate::utilities::logging::log_to_session;
use crate::utilities::ping::schedule::KeepAlive;
use crate::utilities::subscriptions::{Marker, Topic};

/// How often a link looks whether it has been idle for too long.
const IDLE_CHECK: Duration = Duration::from_secs(1);
/// How often one that is to close looks whether it is still in use.
const CLOSING_CHECK: Duration = Duration::from_millis(20);
/// A host that has left this many notifications unread gets no more of those that the protocol does not define.
const NOTIFICATION_BACKLOG: usize = 1_000;
const LIST_TOPICS: [Topic; 3] = [Topic::Tools, Topic::Prompts, Topic::Resources];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Host,
    /// With the server's revision if that is known, since finding it out can take a second start.
    OneCall(Option<Revision>),
}

/// The subscribers that hear of changes to each host's lists. Each is a session or a request in flight.
#[derive(Default)]
pub(super) struct Watchers(Mutex<Vec<(HostKey, Marker)>>);

impl Watchers {
    pub fn add(&self, key: HostKey, marker: Marker) {
        let mut watchers = self.0.lock();
        if watchers.len() == watchers.capacity() {
            watchers.retain(|(_, marker)| marker.has_subscriber());
        }
        watchers.push((key, marker));
    }

    fn has_any_for(&self, host: &HostKey) -> bool {
        self.0.lock().iter().any(|(key, marker)| key == host && marker.has_subscriber())
    }

    pub fn mark(&self, host: &HostKey, topic: &Topic) {
        self.mark_with(host, topic, &Arc::default());
    }

    fn mark_with(&self, host: &HostKey, topic: &Topic, fields: &Arc<Spelled<Object>>) {
        for (_, marker) in self.0.lock().iter().filter(|(key, _)| key == host) {
            marker.mark(topic, fields);
        }
    }
}

struct Supervisor {
    link: Arc<Link>,
    purpose: Purpose,
    settings: Arc<Settings>,
    watchers: Arc<Watchers>,
    places: Arc<Semaphore>,
    host: Implementation,
    /// The account of a host on a byte stream, which lives as long as that stream and its tasks.
    local_account: Option<Weak<Account>>,
    /// Stands for a legacy host, in logs that belong to none of its calls.
    session_head: Option<Arc<RequestHead>>,
    background: Activity,
}

/// Starts the task that owns a link's client. A shutdown waits for it, so that the server's process ends before ours.
pub(super) fn supervise(
    link: Arc<Link>,
    purpose: Purpose,
    head: &RequestHead,
    settings: &Arc<Settings>,
    watchers: &Arc<Watchers>,
    places: &Arc<Semaphore>,
) {
    let session_head = link.session.as_ref().map(|_| {
        // An account of its own, so that this does not keep the host's alive.
        let account = head.environment().budget.new_account();
        let principal = Arc::new(Principal { caller: head.caller().clone(), account });
        Arc::new(RequestHead::new(
            Origin::Notification,
            head.method.clone(),
            Params::empty(),
            head.revision,
            principal,
            head.serving.clone(),
        ))
    });
    let background = head.environment().background.activity();
    let supervisor = Supervisor {
        link,
        purpose,
        settings: settings.clone(),
        watchers: watchers.clone(),
        places: places.clone(),
        host: host_info(head),
        local_account: head.caller().is_local().then(|| Arc::downgrade(&head.principal.account)),
        session_head,
        background: background.clone(),
    };
    background.work.spawn_on(supervisor.run(), &head.serving.runtime);
}

impl Supervisor {
    async fn run(self) {
        // It is held until the client has closed, so that processes which are still ending count too.
        let mut _place = None;
        let serving = async {
            _place = self.places.acquire().await.ok();
            self.serve().await;
        };
        tokio::select! {
            () = serving => {}
            () = self.until_unneeded() => {}
            () = self.background.stopping.raised() => {}
        }
        self.link.retired.cancel();
        match (self.link.client_if_connected(), &self.settings.source) {
            (None, _) => self.link.note_attempt(Err(ClientError::Closed)),
            (Some(client), Source::Connect(_)) => client.close().await,
            (Some(_), Source::Shared(_)) => {}
        }
    }

    async fn serve(&self) {
        let client = match &self.settings.source {
            Source::Connect(connect) => self.connect(connect).await,
            Source::Shared(client) => client.clone(),
        };
        self.link.note_attempt(Ok(client.clone()));
        if self.purpose == Purpose::Host {
            tokio::join!(self.pass_list_changes_on(&client), self.watch_for_deafness(&client));
        }
        std::future::pending().await
    }

    /// Only a client's later connections are tried again by the client itself.
    async fn connect(&self, connect: &Connect) -> Client {
        let mut backoff = Backoff::default();
        loop {
            match connect(self.builder()).await {
                Ok(client) => {
                    if backoff.failures() > 0 {
                        LIST_TOPICS.iter().for_each(|topic| self.watchers.mark(&self.link.key, topic));
                    }
                    return client;
                }
                Err(error) => {
                    report!(WARN, "proxy.connect_failed", error, prefix = self.settings.prefix);
                    self.link.note_attempt(Err(error));
                }
            }
            tokio::join!(sleep(backoff.failed()), self.link.until_attempt_is_wanted());
        }
    }

    fn builder(&self) -> ClientBuilder {
        let mut builder = Client::builder("", "").info(|info| *info = self.host.clone());
        builder = builder.capabilities(|capabilities| *capabilities = self.link.capabilities.clone());
        builder = match self.purpose {
            Purpose::Host => builder.reconnect(Reconnect::always()),
            Purpose::OneCall(revision) => revision.into_iter().fold(builder, ClientBuilder::revision),
        };
        let label = self.settings.prefix.strip_suffix('_').map(|name| format!("[{name}] ")).unwrap_or_default();
        builder = builder.on_stderr(move |line| forward_line(&format!("{label}{line}")));

        if let Some((session, head)) = self.link.session.clone().zip(self.session_head.clone()) {
            builder = builder.on_log(move |message| {
                if let Some(session) = session.upgrade() {
                    log_to_session(&session, &head, message);
                }
            });
        }
        let asked = Arc::downgrade(&self.link);
        let told = asked.clone();
        builder.set(|settings| {
            settings.passes_stray_output_on = true;
            settings.answerer.on_any = Some(Box::new(move |request| Box::pin(answer_request(asked.clone(), request))));
            settings.on_other_notification = Some(Box::new(move |method, params| {
                if let Some(link) = told.upgrade() {
                    pass_notification_on(&link, method, params);
                }
            }));
        })
    }

    async fn pass_list_changes_on(&self, client: &Client) {
        loop {
            let replaced = client.next_connection();
            self.follow_lists(client).await;
            // A server that has been started again may have other lists, whether or not it tells of changes.
            replaced.await;
            LIST_TOPICS.iter().for_each(|topic| self.note_change(topic, "{}"));
        }
    }

    async fn follow_lists(&self, client: &Client) {
        let filter = SubscriptionFilter::new().tools(true).prompts(true).resources(true);
        // A server that has no subscriptions has no changes to tell of.
        let Ok(mut changes) = client.subscribe(filter).await else { return };
        while let Some(Ok((notice, params))) = changes.next_with_params().await {
            let topic = match notice {
                Notice::ToolsChanged => Topic::Tools,
                Notice::PromptsChanged => Topic::Prompts,
                Notice::ResourcesChanged => Topic::Resources,
                _ => continue,
            };
            self.note_change(&topic, &params);
        }
    }

    fn note_change(&self, topic: &Topic, params: &str) {
        self.link.lists.note_change(topic);
        self.watchers.mark_with(&self.link.key, topic, &of_notice(params, None));
    }

    async fn watch_for_deafness(&self, client: &Client) {
        let Settings { source: Source::Connect(_), deaf_when_idle, deaf_when_busy, .. } = *self.settings else {
            return;
        };
        // One failure is enough, since a probe waits for most of the time that the server has.
        let schedule = KeepAlive::every(deaf_when_idle / 3).timeout(deaf_when_idle / 3 * 2).failures(1);
        let is_excused = || self.link.calls.longest_wait().is_some_and(|wait| wait < deaf_when_busy);
        client.replace_when_deaf(schedule, is_excused).await;
    }

    /// Returns once the link's host has gone or it has been idle for too long, and nothing uses it.
    async fn until_unneeded(&self) {
        let link = &self.link;
        let is_shared = matches!(self.settings.source, Source::Shared(_));
        let lapsed = async {
            let has_stream = || self.local_account.as_ref().is_some_and(|account| account.strong_count() > 0);
            // Every session hears of changes, but a modern host does only while it has a request open for that.
            let is_listened_to = || link.session.is_none() && self.watchers.has_any_for(&link.key);
            while is_shared || has_stream() || link.idle_for() < Some(self.settings.idle) || is_listened_to() {
                sleep(IDLE_CHECK.min(self.settings.idle)).await;
            }
        };
        let session_closed = link
            .session
            .as_ref()
            .filter(|_| !is_shared)
            .map(|session| session.upgrade().map(|session| session.closed.clone()));
        let session_closed = async {
            match session_closed {
                Some(Some(closed)) => closed.cancelled().await,
                Some(None) => {}
                None => std::future::pending().await,
            }
        };
        if self.purpose == Purpose::Host {
            tokio::select! {
                () = lapsed => {}
                () = session_closed => {}
                () = link.retired.cancelled() => {}
                () = self.background.closing.raised() => {}
            }
        }
        while link.idle_for().is_none() {
            sleep(CLOSING_CHECK).await;
        }
    }
}

/// A legacy host has a channel for it. A modern one can only be reached during a call, and only if it is the one host.
fn pass_notification_on(link: &Link, method: &str, params: &str) {
    let Ok(params) = RawValue::from_string(on_one_line(params).into()) else { return };
    let outbox = match link.session.as_ref() {
        Some(session) => {
            session.upgrade().filter(|session| session.started.is_cancelled()).map(|session| session.channel.clone())
        }
        None if link.key == HostKey::Anonymous => None,
        None => {
            let streaming = |request: &Arc<RequestState>| request.head.can_stream.then(|| request.outbox.clone());
            link.calls.candidates(None).last().and_then(|call| call.run.with_request(streaming)).flatten()
        }
    };
    if let Some(outbox) = outbox.filter(|outbox| outbox.backlog() < NOTIFICATION_BACKLOG) {
        outbox.send_notification(encode::notification(method, &params));
    }
}
