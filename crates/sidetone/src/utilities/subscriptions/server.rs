//! Serves the modern `subscriptions/listen`, and the legacy `resources/subscribe` and `resources/unsubscribe`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::hub::{Hub, Topic};
use super::subscriber::{NoticeSource, Subscriber, with_subscription_id};
use crate::protocol::error::{Error, Result};
use crate::protocol::jsonrpc::{Method, encode};
use crate::protocol::model::{Object, RpcError, SubscriptionFilter, TASKS_EXTENSION, to_object};
use crate::request::{Response, Run, Session};

/// A legacy session's one subscriber, which hears of every list.
pub(crate) fn session_subscriber<'a>(session: &'a Session, hub: &Arc<Hub>) -> &'a Subscriber {
    let lists = [Topic::Tools, Topic::Prompts, Topic::Resources];
    session.slots.get_or_init(|| Subscriber::new(hub, &session.principal().caller, lists))
}

/// Serves `resources/subscribe` and `resources/unsubscribe`.
pub(crate) async fn change_subscription(run: &Arc<Run>, hub: &Arc<Hub>, source: &dyn NoticeSource) -> Result<Response> {
    let head = &run.head;
    let uri = head.target()?;
    if let Some(session) = &head.session {
        let subscriber = session_subscriber(session, hub);
        match head.method {
            Method::Subscribe => subscriber.add_resource(run, &uri, source).await?,
            _ => subscriber.remove(&Topic::resource(&uri)),
        }
    }
    Ok(Response::other(Object::new()))
}

/// Serves `subscriptions/listen`, until the server shuts down or the caller's token expires.
pub(crate) async fn listen(run: &Arc<Run>, hub: &Arc<Hub>, source: &dyn NoticeSource) -> Result<Response> {
    let head = &run.head;
    let outbox = &run.request()?.outbox;
    let notify = |method, params| {
        outbox.send_notification(encode::notification(method, &with_subscription_id(head, to_object(params))));
    };
    let (subscriber, accepted) = Box::pin(subscribe(run, hub, source)).await?;
    notify("notifications/subscriptions/acknowledged", json!({ "notifications": accepted }));
    drop(accepted);

    let reason = tokio::select! {
        biased;
        () = tokio::time::sleep(head.caller().time_to_expiry().unwrap_or(Duration::MAX)) => "the token has expired",
        () = subscriber.send_notifications(outbox, source, || run.clone()) => "the subscription has ended",
        () = head.serving.activity.closing.raised() => "the server is shutting down",
    };
    notify("notifications/cancelled", json!({ "requestId": head.id, "reason": reason }));
    Ok(Response::other(with_subscription_id(head, Object::new())))
}

/// Gives a subscriber for the request's filter, and the part of that filter which was accepted.
async fn subscribe(
    run: &Arc<Run>,
    hub: &Arc<Hub>,
    source: &dyn NoticeSource,
) -> Result<(Subscriber, SubscriptionFilter)> {
    let head = &run.head;
    let filter = head.params.read(|mut fields, losses| fields.required("notifications", losses));
    let mut filter: SubscriptionFilter = filter.map_err(Error::rpc)?;
    if !head.can_stream {
        return Err(Error::rpc(RpcError::invalid_request("subscriptions/listen must accept text/event-stream")));
    }
    filter.extra.clear();

    let mut lists = Vec::new();
    for (topic, flag) in [
        (Topic::Tools, &mut filter.tools),
        (Topic::Prompts, &mut filter.prompts),
        (Topic::Resources, &mut filter.resources),
    ] {
        flag.take_if(|is_wanted| !*is_wanted);
        lists.extend(flag.map(|_| topic));
    }
    let subscriber = Subscriber::new(hub, head.caller(), lists);
    source.watch_lists(head, subscriber.marker());
    for uri in filter.uris.iter().flatten() {
        subscriber.add_resource(run, uri, source).await?;
    }

    if let Some(ids) = &mut filter.task_ids {
        head.require_capability(&["extensions", TASKS_EXTENSION])?;
        ids.iter().try_for_each(|id| subscriber.add_task(head, id))?;
        for id in BTreeSet::from_iter(std::mem::take(ids)) {
            // Its state now is the first notice, so that one which finished a moment ago is not missed.
            if source.task(head, &id).await?.is_some() {
                subscriber.mark(&Topic::Task(id.clone()));
                ids.push(id);
            }
        }
    }
    Ok((subscriber, filter))
}
