//! Every rule that a review judges, and whose rule it is. The ids are promised to stay.

use serde::Serialize;
use sidetone::Revision;

/// Whose rule it is, and how strongly it is put.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Must,
    Should,
    Advice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Liveness,
    Progress,
    Cancellation,
    Pagination,
    Logging,
    Completion,
    /// What hosts need of a tool's schema. It belongs to none of the six questions.
    Schemas,
}

/// The six questions, each with the rules that decide its answer. Unless the first was tested, there is no answer.
pub static QUESTIONS: [(Topic, &str, &[&Rule]); 6] = [
    (Topic::Liveness, "Did the server stay responsive?", &[&PING, &ANSWERED, &STAYS_UP]),
    (Topic::Progress, "Was progress honest?", &[&PROGRESS_TOKEN, &PROGRESS_RISES, &PROGRESS_LATE]),
    (Topic::Cancellation, "Did cancellation reach the work?", &[&CANCEL_SILENCE]),
    (Topic::Pagination, "Did pagination end?", &[&LIST_ENDS]),
    (Topic::Logging, "Did logs stay redacted?", &[&SECRETS]),
    (Topic::Completion, "Did suggestions respect access control?", &[&COMPLETION_ACCESS]),
];

/// A rule's standing in one era, and the page of the specification that gives it.
#[derive(Clone, Copy)]
pub struct Standing {
    pub basis: Basis,
    pub page: Option<&'static str>,
}

const ADVICE: Standing = Standing { basis: Basis::Advice, page: None };

const fn must(page: &'static str) -> Standing {
    Standing { basis: Basis::Must, page: Some(page) }
}

const fn should(page: &'static str) -> Standing {
    Standing { basis: Basis::Should, page: Some(page) }
}

pub struct Rule {
    pub id: &'static str,
    pub topic: Topic,
    pub statement: &'static str,
    modern: Standing,
    legacy: Standing,
    pub fix: &'static str,
}

impl Rule {
    pub fn standing(&self, revision: Revision) -> Standing {
        if revision.is_modern() { self.modern } else { self.legacy }
    }
}

macro_rules! rules {
    ($( $name:ident = $id:literal, $topic:ident, $modern:expr, $legacy:expr, $statement:literal, $fix:literal; )+) => {
        $( pub static $name: Rule = Rule {
            id: $id, topic: Topic::$topic, statement: $statement, modern: $modern, legacy: $legacy, fix: $fix,
        }; )+
        pub static ALL: &[&Rule] = &[$( &$name ),+];
    };
}

const LOGGING: &str = "server/utilities/logging";
const PAGINATION: &str = "server/utilities/pagination";
const COMPLETION: &str = "server/utilities/completion";

// The id, the topic, the standing in the modern era and in the legacy one, the rule, and the fix.
rules! {
    PING = "ping", Liveness, must("server/discover"), must("basic/utilities/ping"),
        "A liveness probe gets its result",
        "Answer `ping` with `{}` and `server/discover` with its result, without waiting for other work.";
    PING_BUSY = "ping-busy", Liveness, ADVICE, ADVICE,
        "A liveness probe is answered while a tool runs",
        "Keep reading requests while a tool runs: move blocking work to a thread or a process.";
    ANSWERED = "answered", Liveness, ADVICE, ADVICE,
        "Requests that run no tool are answered in time",
        "Answer every request, with an error if need be. If the server is only slow, raise --timeout.";
    STAYS_UP = "stays-up", Liveness, must("basic"), must("basic"),
        "The server stays up to answer each request",
        "Catch the failure, and answer that request with a JSON-RPC error.";
    ONE_RESPONSE = "one-response", Liveness, must("basic"), must("basic"),
        "A request gets one response",
        "Forget a request's id when its response is written, and write none for an id that is not open.";
    STDOUT = "stdout", Liveness, must("basic/transports/stdio"), must("basic/transports"),
        "Stdout carries only MCP messages",
        "Print banners and debugging text to stderr, and keep dependencies and child processes off stdout.";
    CUT = "cut-connection", Liveness, must("basic/transports/streamable-http"), must("basic/utilities/ping"),
        "The server still answers after a connection is cut mid-call",
        "Treat a failed write to one client as the end of that stream, and of nothing else.";

    PROGRESS_TOKEN = "progress-token", Progress, must("basic/patterns/progress"), must("basic/utilities/progress"),
        "Progress carries the token that its request gave",
        "Send progress only when `_meta.progressToken` is present, and return it unchanged, type included.";
    PROGRESS_RISES = "progress-rises", Progress, must("basic/patterns/progress"), must("basic/utilities/progress"),
        "Each progress value is higher than the one before",
        "Remember the last value sent for each token, and drop an update that is not higher.";
    PROGRESS_TOTAL = "progress-total", Progress, ADVICE, ADVICE,
        "Progress does not pass its total",
        "Raise the total when more work is found, or leave it out.";
    PROGRESS_FLOOD = "progress-flood", Progress, should("basic/patterns/progress"), should("basic/utilities/progress"),
        "Progress is rate-limited",
        "Send about ten updates a second, and let the newest replace those in between.";
    PROGRESS_LATE = "progress-late", Progress, must("basic/patterns/progress"), must("basic/utilities/progress"),
        "Progress stops at the response",
        "Close the request's progress reporter before writing the response, for background work too.";

    CANCEL_SILENCE = "cancel-silence", Cancellation, must("basic/transports/stdio"), should("basic/utilities/cancellation"),
        "A cancelled call falls silent",
        "Stop the handler when its request is cancelled, and drop its progress, its logs and its response.";
    CANCEL_UNANSWERED = "cancel-unanswered", Cancellation, must("basic/transports/stdio"), should("basic/utilities/cancellation"),
        "A call that stops for a cancellation sends no error",
        "Send no response at all for a cancelled request. Some hosts drop the connection when they get one.";
    CANCEL_SURVIVES = "cancel-survives", Cancellation, must("basic/patterns/cancellation"), must("basic/utilities/cancellation"),
        "The server survives a cancellation, whenever it comes",
        "Look the id up, and do nothing if no such request is open.";
    CANCEL_STRAY = "cancel-stray", Cancellation, should("basic/patterns/cancellation"), should("basic/utilities/cancellation"),
        "Unknown, finished and malformed cancellations are ignored",
        "Drop a cancellation that names no open request. A notification never gets a response.";

    LIST_ENDS = "list-ends", Pagination, ADVICE, ADVICE,
        "Following a list's cursors leads to its end",
        "Make each cursor point past the page that gave it, and leave `nextCursor` out of the last page.";
    LIST_REPEATS = "list-repeats", Pagination, ADVICE, ADVICE,
        "A list holds each item once",
        "Order the list by a unique key, and start each page after the last key of the one before.";
    CURSOR_STABLE = "cursor-stable", Pagination, should(PAGINATION), should(PAGINATION),
        "The same cursor gives the same page",
        "Put the position in the cursor itself, and keep the list's order fixed.";
    CURSOR_INVALID = "cursor-invalid", Pagination, should(PAGINATION), should(PAGINATION),
        "A made-up cursor gets error -32602",
        "Validate each cursor, and answer a bad one with -32602 instead of starting again.";
    CURSOR_CHANGED = "cursor-changed", Pagination, ADVICE, ADVICE,
        "A cursor that was changed is refused",
        "Sign or encrypt cursors, and answer one that does not verify with -32602.";
    CURSOR_FOREIGN = "cursor-foreign", Pagination, ADVICE, ADVICE,
        "Another list's cursor is refused",
        "Bind each cursor to the list that issued it.";
    CURSOR_SHARED = "cursor-shared", Pagination, ADVICE, ADVICE,
        "Another caller's cursor is refused",
        "Bind each cursor to its caller, and filter every page for the caller who asks.";

    SECRETS = "secrets", Logging, must(LOGGING), must(LOGGING),
        "Logs and progress hold no credentials",
        "Redact messages before they are sent, and replace any real credential that has leaked.";
    SECRETS_STDERR = "secrets-stderr", Logging, ADVICE, ADVICE,
        "Stderr holds no credentials",
        "Redact what goes to stderr too: hosts keep it in log files.";
    LOG_UNASKED = "log-unasked", Logging, must(LOGGING), ADVICE,
        "Logs go only to a client that asked for them",
        "Send `notifications/message` only once a level is set: in the request's `_meta`, or by `logging/setLevel`.";
    LOG_THRESHOLD = "log-threshold", Logging, should(LOGGING), should(LOGGING),
        "Logs are at or above the level that was asked for",
        "Compare each message's level with the client's before sending it.";
    LOG_LATE = "log-late", Logging, must(LOGGING), ADVICE,
        "A call's logs come before its response",
        "Close the request's logger before writing the response. Background work should log to stderr.";
    LOG_FLOOD = "log-flood", Logging, should(LOGGING), should(LOGGING),
        "Logs are rate-limited",
        "Give each request a budget of messages, drop the least severe first, and say how many were dropped.";
    LOG_FORM = "log-form", Logging, must(LOGGING), must(LOGGING),
        "A server that logs declares `logging`, and uses the eight levels",
        "Add `logging: {}` to the capabilities, and use only the level names of RFC 5424.";
    LOG_LEVELS = "log-levels", Logging, should(LOGGING), should(LOGGING),
        "The eight levels are accepted, and an unknown one gets error -32602",
        "Check the level against the names of RFC 5424, and answer any other with -32602.";

    COMPLETION_SIZE = "completion-size", Completion, must(COMPLETION), must(COMPLETION),
        "A completion has at most 100 values",
        "Send the best 100, with `total` and `hasMore: true`.";
    COMPLETION_TOTAL = "completion-total", Completion, ADVICE, ADVICE,
        "A completion's `total` and `hasMore` agree with its values",
        "Count every match in `total`, and set `hasMore` when some were left out.";
    COMPLETION_ACCESS = "completion-access", Completion, must(COMPLETION), must(COMPLETION),
        "A caller is offered only what it can read",
        "Filter suggestions with the same policy that guards reading.";

    SCHEMA_VALID = "schema-valid", Schemas, must("server/tools"), must("server/tools"),
        "A tool's `inputSchema` is a JSON Schema of type `object`",
        "Give each tool an object schema. One with no arguments takes `{\"type\": \"object\", \"properties\": {}}`.";
    SCHEMA_PORTABLE = "schema-portable", Schemas, ADVICE, ADVICE,
        "Schemas avoid the forms that known hosts reject",
        "Write `{}` for `true`, give arrays their `items`, keep `$ref`s local, and move unions below the top level.";
}
