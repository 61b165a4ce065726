//! The one way in which a request is served. This file reads in the order of the stages:
//!
//! ```text
//! span -> cancellation -> cut a large result -> middleware -> catch panic -> route
//!      -> authorize -> validate -> become a task? -> deadline -> handler
//! ```
//!
//! `admission` comes before it. Each stage returns its outcome to the one around it, and `exit` encodes what is left.
//! A task's run enters here again, with a store in the place of a transport.

use std::pin::pin;
use std::sync::Arc;

use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::core::Core;
use super::exit;
use super::multiplexer::{Cork, HeldAnswer};
use super::opening::{describe_with_mounts, is_opening};
use super::record::{record_end, span_for};
use crate::catalog::{Group, LibraryTool};
use crate::protocol::error::{Error, Result};
use crate::protocol::jsonrpc::Method;
use crate::protocol::model::RpcError;
use crate::request::{
    Dispatch, Next, Origin, RequestHead, RequestState, Response, Run, RunningHandler, Work, catch_panic,
    pause_for_unread_output,
};
use crate::support::BoxFuture;
use crate::telemetry::{CancelCause, Disposition};
use crate::utilities::cancellation::{Grace, until_stopped, within_deadline};
use crate::utilities::input::{Resumed, Step, attend, handler_is_gone};
use crate::utilities::large_results::{MaxResult, first_piece, is_too_long};
use crate::utilities::logging::in_request;
use crate::utilities::progress::start_heartbeat;
use crate::utilities::subscriptions::{change_subscription, listen};
use crate::utilities::tasks::{
    NewTask, PollAfter, TaskPolicy, TaskRun, allow_becoming_task, is_requested, negotiate, owes_task, waits_for_task,
};

impl Dispatch for Core {
    fn dispatch(self: Arc<Self>, work: Arc<Work>) {
        RequestTask::new(work, Cork::default()).spawn();
    }

    fn runs_tasks(&self) -> bool {
        self.catalog.tools.runs_tasks()
    }
}

/// An admitted request that has still to be run. Dropping it reports the request's end, so that happens once, however
/// the task ends.
#[must_use]
pub(crate) struct RequestTask {
    work: Arc<Work>,
    cork: Cork,
    span: Option<Span>,
    began: Option<Instant>,
}

impl RequestTask {
    #[inline(always)]
    pub(super) fn new(work: Arc<Work>, cork: Cork) -> Self {
        let head = &work.request.head;
        let core = Core::of(head);
        if head.method == Method::CallTool {
            core.catalog.tools.mask_on_arrival(head);
        }
        let span = in_request(&work.request, || span_for(head));
        let began = (span.is_some() || !core.end_hooks.is_empty()).then(Instant::now);
        Self { work, cork, span, began }
    }

    /// Runs it in a new tokio task on the user's runtime.
    pub fn spawn(self) -> Arc<RequestState> {
        let request = self.work.request.clone();
        request.head.serving.runtime.spawn(async { self.run().await.send_with_others().await });
        request
    }

    #[cfg(feature = "http")]
    pub fn request(&self) -> &Arc<RequestState> {
        &self.work.request
    }

    /// Runs it inside its span. It is for a tokio task on the user's runtime that has nothing else to do meanwhile.
    pub async fn run(self) -> HeldAnswer {
        HeldAnswer(match self.span.clone() {
            None => self.serve().await,
            Some(span) => {
                // The work stops within the span, so a shutdown waits for the span to close too.
                let _counted = self.work.request.head.serving.activity.work.token();
                Box::pin(self.serve()).instrument(span).await
            }
        })
    }

    /// Cancellation: the stages further in are dropped when the request ends.
    ///
    /// If it had to wait, and others are in flight, it gives a cork that holds its answer back.
    async fn serve(mut self) -> Option<Cork> {
        let request = &self.work.request;
        let core = Core::of(&request.head);
        let stages = pin!(outer_stages(core, &self.work));
        let stages = pin!(pause_for_unread_output(&request.head, stages));
        let mut stages = pin!(until_stopped(&request.ended, &request.slots, stages));
        let outcome = std::future::poll_fn(|cx| {
            let polled = in_request(request, || stages.as_mut().poll(cx));
            if polled.is_pending() {
                self.cork.release(|| ());
            }
            polled
        });
        let (frame, disposition) = exit::conclude(core, request, outcome.await?);
        if request.head.principal.account.requests_in_flight() > 1 && self.cork.hold() {
            request.finish(frame, disposition);
            return Some(std::mem::take(&mut self.cork));
        }
        self.cork.release(|| request.finish(frame, disposition));
        None
    }
}

impl Drop for RequestTask {
    fn drop(&mut self) {
        let request = &self.work.request;
        // It has ended by now, unless the runtime dropped its task, or its handler panicked as it was dropped.
        if !request.ended.is_raised() {
            request.cancel(CancelCause::Shutdown, None);
        }
        let disposition = request.disposition().unwrap_or(Disposition::Cancelled(CancelCause::Shutdown));
        record_end(request, disposition, self.span.as_ref(), || {
            self.began.map(|began| began.elapsed()).unwrap_or_default()
        });
    }
}

/// Middleware. The rare branches are boxed here and below, so that an ordinary call's task stays small.
async fn outer_stages(core: &Core, work: &Arc<Work>) -> Result<Response> {
    let request = &work.request;
    let sent = &request.head;

    // A retry passes the middleware of the replica where its handler waits.
    if sent.is_retry()
        && let Some(response) = Box::pin(core.tasks.forward_retry(sent)).await?
    {
        return Ok(response);
    }

    if sent.origin == Origin::ForwardedRetry {
        core.waiting.lend_request_data(sent);
    }

    let mut outcome = if core.has_middleware() {
        Box::pin(middleware_stages(core, work)).await
    } else {
        inner_stages(core, sent.clone(), work).await
    };

    // Middleware has seen the whole result.
    if let Some(limit) = max_result(core, request).filter(|limit| is_too_long(&outcome, *limit)) {
        outcome = Box::pin(cut_result(work, outcome, limit)).await;
    }

    if is_requested(sent) && core.runs_tasks() && owes_task(request, &outcome) {
        let stored = exit::for_store(sent, outcome);
        return Box::pin(core.tasks.create_finished(request, stored.outcome, stored.bytes)).await;
    }
    outcome
}

/// The server's own middleware.
async fn middleware_stages(core: &Core, work: &Arc<Work>) -> Result<Response> {
    let sent = work.request.head.clone();
    if core.middleware.is_empty() || is_opening(&sent.method) {
        return router_stages(sent, work).await;
    }
    let inner = |head, work| Box::pin(async move { router_stages(head, &work).await }) as BoxFuture<'static, _>;
    let (next, first) = Next::first(core.middleware.clone(), Box::new(inner), sent, work.clone());
    next.run(first).await
}

/// The middleware of the routers that the request's item is in. `head` has the parameters that the server's own left.
async fn router_stages(head: Arc<RequestHead>, work: &Arc<Work>) -> Result<Response> {
    let core = Core::of(&work.request.head);
    let has_middleware = core.catalog.policy.routers_have_middleware();
    let group = if has_middleware { Box::pin(group_for(head.clone(), work)).await? } else { None };
    let Some(group) = group else { return inner_stages(core, head, work).await };
    let chain = group.middleware.clone();
    let routed_by = head.clone();
    let inner = move |head: Arc<RequestHead>, work: Arc<Work>| {
        let group = group.clone();
        let is_changed = !Arc::ptr_eq(&head, &routed_by);
        Box::pin(async move {
            if is_changed && !group_for(head.clone(), &work).await?.is_some_and(|other| Arc::ptr_eq(&other, &group)) {
                return Err("a router's middleware changed a request into one for another router's item".into());
            }
            inner_stages(Core::of(&work.request.head), head, &work).await
        }) as BoxFuture<'static, _>
    };
    let (next, first) = Next::first(chain, Box::new(inner), head, work.clone());
    Box::pin(next.run(first)).await
}

async fn group_for(head: Arc<RequestHead>, work: &Arc<Work>) -> Result<Option<Arc<Group>>> {
    let run = new_run(head, work);
    catch_panic(&run.head, pin!(Core::of(&run.head).catalog.group_for(&run))).await
}

/// A task's parameters were fixed when it was created, whatever middleware does in its run.
#[inline(always)]
fn new_run(head: Arc<RequestHead>, work: &Arc<Work>) -> Arc<Run> {
    let request = &work.request;
    Run::new(request.slots.get::<TaskRun>().map_or(head, |task| task.handler_head(request)), work)
}

/// The `max_result` of the tool that was called, even if middleware answered in its place.
#[inline]
fn max_result(core: &Core, request: &RequestState) -> Option<usize> {
    match request.slots.get() {
        Some(MaxResult(limit)) => *limit,
        None if !core.has_middleware() || request.head.method != Method::CallTool => None,
        None => core.catalog.tools.max_result_of(&request.head.target().ok()?),
    }
}

async fn cut_result(work: &Arc<Work>, outcome: Result<Response>, limit: usize) -> Result<Response> {
    let run = Run::new(work.request.head.clone(), work);
    let catalog = &Core::of(&run.head).catalog;
    let may_page = pin!(catalog.tools.offers(&catalog.policy, &run, LibraryTool::ResultPage));
    if catch_panic(&run.head, may_page).await? { first_piece(&work.request, outcome, limit).await } else { outcome }
}

/// Catch panic, and route. `head` has the parameters that middleware left.
async fn inner_stages(core: &Core, head: Arc<RequestHead>, work: &Arc<Work>) -> Result<Response> {
    let run = new_run(head, work);
    let routed = pin!(async {
        match run.head.method {
            Method::CallTool => call_tool(core, &run, work).await,
            _ => route_other(core, &run, work).await,
        }
    });
    catch_panic(&run.head, routed).await
}

fn route_other<'a>(core: &'a Core, run: &'a Arc<Run>, work: &'a Arc<Work>) -> BoxFuture<'a, Result<Response>> {
    let method = &run.head.method;
    match method {
        Method::GetPrompt => Box::pin(get_prompt(run, work)),
        Method::ReadResource => Box::pin(read_resource(run, work)),
        Method::ListTools | Method::ListPrompts | Method::ListResources | Method::ListTemplates => {
            Box::pin(core.catalog.list(run))
        }
        Method::Complete if core.catalog.completes() => Box::pin(core.catalog.complete(run)),
        Method::Listen => Box::pin(listen(run, &core.hub, core)),
        Method::Subscribe | Method::Unsubscribe => Box::pin(change_subscription(run, &core.hub, core)),
        Method::GetTask | Method::UpdateTask | Method::CancelTask | Method::TaskResult | Method::ListTasks
            if core.runs_tasks() =>
        {
            Box::pin(core.tasks.serve(run))
        }
        Method::Initialize | Method::Discover => Box::pin(describe_with_mounts(run)),
        Method::Other(_) => Box::pin(core.custom.call(run.clone(), &core.catalog)),
        _ => Box::pin(async { Err(Error::rpc(RpcError::method_not_found(method.as_str()))) }),
    }
}

async fn call_tool(core: &Core, run: &Arc<Run>, work: &Arc<Work>) -> Result<Response> {
    let request = &work.request;
    let tools = &core.catalog.tools;

    // Route.
    let tool = core.catalog.find_tool(run).await?;
    let rules = &tool.rules;
    tools.mask_for(&tool, request, &run.head);
    if let Some(grace) = rules.grace {
        request.slots.insert(Grace(grace));
        run.slots.insert(Grace(grace));
    }

    // Authorize.
    tool.authorize(run)?;
    let mut policy = rules.task;
    if rules.poll_after().is_some()
        && !Box::pin(tools.offers(&core.catalog.policy, run, LibraryTool::TaskResult)).await?
    {
        policy = policy.map(|policy| TaskPolicy { poll_after: None, ..policy });
    }
    let task = negotiate(request, policy, tools.runs_tasks())?;

    // Validate.
    let arguments = tool.validate(run, &request.head)?;

    if rules.heartbeat || rules.task.is_some() {
        start_heartbeat(request);
    }
    if rules.max_result.is_some() {
        request.slots.insert(MaxResult(rules.max_result.filter(|_| task.is_none_or(|task| task.deferred))));
    }

    // Become a task?
    let may_rerun = tool.is_safe_to_rerun();
    let poll = task.and_then(|task| task.poll_after).map(PollAfter::starting_now);
    let become_task = |started| {
        let is_rerunnable = task.is_some_and(|task| task.rerunnable);
        let has_private_arguments = !rules.private.is_empty();
        let new = NewTask { head: &run.head, work, is_rerunnable, has_private_arguments, started };
        Box::pin(run_as_task(new, poll, run, may_rerun))
    };
    let started = if is_resumed(request) { Box::pin(started_handler(run, work, may_rerun)).await? } else { None };
    match task {
        Some(task) if task.deferred => allow_becoming_task(run),
        Some(_) if started.is_none() => return become_task(None).await,
        Some(_) | None => {}
    }

    // Deadline, and handler.
    let handler = started
        .unwrap_or_else(|| RunningHandler::new(run.clone(), work.clone(), tool.clone().call(run.clone(), arguments)));
    let step = match rules.deadline.filter(|_| !waits_for_task(&handler.run)) {
        Some(limit) => Box::pin(within_deadline(limit, handler.run.clone(), attend(handler))).await?,
        None => attend(handler).await,
    };
    match step {
        Step::Returned(outcome) => outcome,
        Step::Asked(handler) => core.waiting.park(handler, may_rerun),
        Step::WantsTask(handler) => become_task(Some(handler)).await,
    }
}

/// A client with tasks gets the task. For any other, the call waits for it, and has no deadline of its own.
async fn run_as_task(new: NewTask<'_>, poll: Option<PollAfter>, run: &Arc<Run>, may_rerun: bool) -> Result<Response> {
    let core = Core::of(&run.head);
    let Some(poll) = poll else { return core.tasks.create(new).await };
    match attend(core.tasks.create_polled(new, poll, run).await?).await {
        Step::Returned(outcome) => outcome,
        Step::Asked(handler) | Step::WantsTask(handler) => core.waiting.park(handler, may_rerun),
    }
}

async fn get_prompt(run: &Arc<Run>, work: &Arc<Work>) -> Result<Response> {
    let catalog = &Core::of(&run.head).catalog;
    let prompt = catalog.find_prompt(run).await?;
    let arguments = prompt.validate(&catalog.policy, run).await?;
    run_read_only(run, work, prompt.get(run.clone(), arguments)).await
}

async fn read_resource(run: &Arc<Run>, work: &Arc<Work>) -> Result<Response> {
    let source = Core::of(&run.head).catalog.find_resource(run).await?;
    run_read_only(run, work, source.read(run.clone())).await
}

/// Prompts and reads can ask questions as tools do. They have no deadline, and cannot become tasks.
async fn run_read_only(
    run: &Arc<Run>,
    work: &Arc<Work>,
    handler: impl Future<Output = Result<Response>> + Send + 'static,
) -> Result<Response> {
    let started = if is_resumed(&work.request) { Box::pin(started_handler(run, work, true)).await? } else { None };
    let handler = started.unwrap_or_else(|| RunningHandler::new(run.clone(), work.clone(), handler));
    match attend(handler).await {
        Step::Returned(outcome) => outcome,
        Step::Asked(handler) | Step::WantsTask(handler) => Core::of(&run.head).waiting.park(handler, true),
    }
}

/// Whether it is a task's run or a retry, whose handler an earlier request may have started.
#[inline(always)]
fn is_resumed(request: &RequestState) -> bool {
    request.slots.get::<TaskRun>().is_some() || request.head.is_retry()
}

/// A handler runs once. For a resumed request, this gives the one that an earlier request started, if there is one.
async fn started_handler(run: &Run, work: &Arc<Work>, may_rerun: bool) -> Result<Option<RunningHandler>> {
    if let Some(task) = work.request.slots.get::<TaskRun>() {
        return Ok(task.take_handler(run, work));
    }
    let core = Core::of(&run.head);
    match core.waiting.resume(run, work).await? {
        Resumed::Handler(handler) => Ok(Some(handler)),
        Resumed::Gone { .. } if may_rerun => core.tasks.use_state_once(&work.request.head).await.map(|()| None),
        Resumed::Gone { has_state } => Err(handler_is_gone(has_state)),
    }
}
