//! Cancelling a call, cutting its connection, and cancelling what is not there.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use sidetone::Level;

use super::calls::{AFTERWARDS, GLIMPSE, Tool};
use crate::check::link::Frame;
use crate::check::rules;
use crate::check::session::{Sent, Session};
use crate::check::watch::Call;
use crate::check::words::duration;

/// What is sent this soon after a cancellation may have crossed it on the way.
const CROSSING: Duration = Duration::from_millis(250);
/// The longest that a call runs before it is interrupted.
const HEAD_START: Duration = Duration::from_millis(300);
/// A quicker call may be over, or not yet read, when its connection is cut.
const LONG_ENOUGH_TO_CUT: Duration = Duration::from_millis(80);
const MODERN_HTTP: &str = "On modern HTTP a call is cancelled by closing its stream, and then nothing can be heard";

/// `took` is how long the tool takes, if it finishes.
pub async fn check_call(session: &mut Session, tool: &Tool, took: Option<Duration>) {
    let rule = &rules::CANCEL_SILENCE;
    if session.is_modern() && session.is_http() {
        return session.ledger().untested(rule, MODERN_HTTP);
    }
    let crossing = CROSSING + 2 * session.round_trip;
    let sent = run_a_while(session, tool, "7003", took).await;
    let had_ended = session.watch.has_reply(sent.id);
    let cancellation = session.cancel(&sent).await;
    let evidence = vec![sent.frame.clone(), cancellation.clone()];

    // Once this is answered, the server has read the cancellation and sent whatever it had queued before.
    let probe = session.send(session.probe, json!({}));
    session.listen(remaining(&sent, took)).await;
    let read_at = session.wait(&probe, session.timeout).await.response.map_or(cancellation.at, |response| response.at);
    if !session.survives(&rules::CANCEL_SURVIVES, "the cancellation of a call", evidence.clone()).await {
        return;
    }

    let usually_succeeds = session.watch.calls.iter().filter(|call| call.cancelled.is_none()).all(Call::succeeded);
    let Some(call) = session.watch.calls.last_mut() else { return };
    let had_time =
        !had_ended && took.is_none_or(|took| sent.frame.at + took > cancellation.at + crossing + CROSSING / 5);
    let is_due_to_cancellation = took.is_some() && had_time && usually_succeeds && !call.succeeded();
    let response =
        call.response.clone().filter(|response| response.at > cancellation.at + crossing || is_due_to_cancellation);
    let heard = if session.watch.logs_by_itself { &call.last_update } else { &call.last_notification };
    let notification = heard.clone().filter(|frame| frame.at > read_at + crossing);
    let (was_talking, has_response) = (heard.is_some(), call.response.is_some());

    let late: Vec<Arc<Frame>> = notification.into_iter().chain(response).filter(|_| !had_ended).collect();
    if let Some(last) = late.last() {
        let what = if last.method().is_some() { "A notification" } else { "The response" };
        let seen = format!("{what} came {} after the cancellation", duration(last.at - cancellation.at));
        for moment in call.moments.iter_mut().filter(|moment| moment.frame.sender == last.sender) {
            moment.is_fault |= moment.frame.at > cancellation.at + crossing || Arc::ptr_eq(&moment.frame, last);
        }
        session.ledger().fail(rule, seen, [evidence, late].concat());
    } else if !had_time || has_response {
        session
            .ledger()
            .untested(rule, "The tool ends too soon to be cancelled; choose a call that takes a second or more");
    } else if took.is_none() && !was_talking {
        session.ledger().untested(rule, "The tool sends nothing and does not finish, so its silence proves nothing");
    } else {
        session.ledger().pass(
            rule,
            format!(
                "Silent for {} after the cancellation, which is all that shows from outside",
                duration(cancellation.at.elapsed())
            ),
        );
    }
}

pub async fn check_cut(session: &mut Session, tool: &Tool, took: Option<Duration>) {
    let (rule, too_soon) = (&rules::CUT, "The tool ends too soon for its connection to be cut");
    if took.is_some_and(|took| took < LONG_ENOUGH_TO_CUT + session.round_trip) {
        return session.ledger().untested(rule, too_soon);
    }
    let sent = run_a_while(session, tool, "7004", took).await;
    if session.watch.has_reply(sent.id) {
        return session.ledger().untested(rule, too_soon);
    }
    let cut = session.cut(&sent);
    // The server may notice only when it next writes.
    session.listen(remaining(&sent, took)).await;
    if session.survives(rule, "a connection was cut mid-call", vec![sent.frame.clone(), cut]).await {
        session.ledger().pass(rule, "It answered afterwards");
        if took.is_none() && !session.is_modern() {
            session.cancel(&sent).await;
        }
    }
}

async fn run_a_while(session: &mut Session, tool: &Tool, token: &str, took: Option<Duration>) -> Sent {
    let sent = tool.start(session, Some(token.into()), Some(Level::Debug)).await;
    let head_start = took.map_or(HEAD_START, |took| HEAD_START.min(took / 4));
    session.listen_until(head_start, |session| session.watch.has_reply(sent.id)).await;
    sent
}

/// Until a second after the call would have ended.
fn remaining(sent: &Sent, took: Option<Duration>) -> Duration {
    took.map_or(GLIMPSE, |took| took.saturating_sub(sent.frame.at.elapsed()) + AFTERWARDS)
}

pub async fn check_strays(session: &mut Session) {
    let (survives, ignored) = (&rules::CANCEL_SURVIVES, &rules::CANCEL_STRAY);
    if session.is_modern() && session.is_http() {
        let why = "Modern HTTP has no `notifications/cancelled`";
        return [survives, ignored].iter().for_each(|rule| session.ledger().inapplicable(rule, why));
    }
    let finished = session.send(session.probe, json!({}));
    session.wait(&finished, session.timeout).await;
    let strays = [
        (survives, "an unknown request", json!({ "requestId": 987_654_321 })),
        (survives, "an unknown request", json!({ "requestId": "never-sent" })),
        (survives, "a finished request", json!({ "requestId": finished.id })),
        (ignored, "no request at all", json!({})),
    ];
    for (rule, what, params) in strays {
        session.watch.uninvited = None;
        let cancellation = session.notify("notifications/cancelled", params).await;
        session.listen(CROSSING / 5).await;
        if !session.survives(rule, &format!("a cancellation of {what}"), vec![cancellation.clone()]).await {
            return;
        }
        if let Some(answer) = session.watch.uninvited.take() {
            session.ledger().fail(ignored, format!("A cancellation of {what} was answered"), [cancellation, answer]);
        }
    }
    session.ledger().pass(survives, "It answered after each");
    session.ledger().pass(ignored, "None got an answer");
}
