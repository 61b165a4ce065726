//! One budget for everything that callers make the server hold.
//!
//! Whatever outlives the reading of a frame holds a [`Charge`] on its caller's [`Account`], which is released when it
//! is dropped. Output that waits to be read is counted beside that. Both also count against the server.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::protocol::caller::Caller;
use crate::protocol::limits::Limits;
use crate::protocol::model::RpcError;
use crate::support::burst::BurstWatch;
use crate::support::random::random_id;
use crate::support::slots::Slots;

/// A request of this size is admitted whatever else its caller holds, so that the caller can always poll and cancel.
const SMALL_REQUEST_BYTES: usize = 4 << 10;
/// A caller that holds no more than this may draw on the server's reserve.
const SMALL_HOLDING_BYTES: usize = 256 << 10;
/// A named account that nothing uses is forgotten after this long, by when its rates have recovered.
const IDLE: Duration = Duration::from_secs(60);

/// A caller, and the account that its requests are charged to.
pub(crate) struct Principal {
    pub caller: Caller,
    pub account: Arc<Account>,
}

/// The server's side of the budget, and the accounts of the callers who have names.
pub(crate) struct Budget {
    server: Arc<ServerUsage>,
    named: Mutex<NamedAccounts>,
}

struct ServerUsage {
    limits: Limits,
    requests: AtomicUsize,
    bytes: AtomicUsize,
    bursts: BurstWatch,
}

impl ServerUsage {
    #[inline]
    fn add_bytes(&self, bytes: usize) {
        self.bursts.note(self.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes);
    }
}

#[derive(Default)]
struct NamedAccounts {
    by_name: HashMap<String, (Arc<Account>, Instant)>,
    /// The table is swept when it has doubled, so it holds at most twice the callers of the last minute.
    sweep_at: usize,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        let server =
            Arc::new(ServerUsage { limits, requests: 0.into(), bytes: 0.into(), bursts: BurstWatch::default() });
        Self { server, named: Mutex::default() }
    }

    /// An account for a connection or a session whose caller has no name.
    pub fn new_account(&self) -> Arc<Account> {
        Arc::new(Account {
            name: OnceLock::new(),
            server: self.server.clone(),
            requests: 0.into(),
            bytes: 0.into(),
            unread: 0.into(),
            readers_awaited: 0.into(),
            output_shrank: Notify::new(),
            slots: Slots::default(),
        })
    }

    /// The one account of this name, on whichever connection it is used.
    pub fn named_account(&self, name: String) -> Arc<Account> {
        let now = Instant::now();
        let mut named = self.named.lock();
        if named.by_name.len() >= named.sweep_at {
            named.by_name.retain(|_, (account, used)| Arc::strong_count(account) > 1 || now - *used < IDLE);
            named.sweep_at = 2 * named.by_name.len().max(512);
        }
        let (account, used) = named.by_name.entry(name).or_insert_with_key(|name| {
            let account = self.new_account();
            account.name.get_or_init(|| name.clone());
            (account, now)
        });
        *used = now;
        account.clone()
    }

    /// A caller with a subject or a tenant is charged on its own account, and any other on `otherwise`.
    pub fn principal(&self, caller: Caller, otherwise: &Arc<Account>) -> Arc<Principal> {
        let account = match caller.is_named() {
            true => {
                let owner = caller.owner();
                self.named_account(format!("{:?} {:?}", owner.name, owner.realm))
            }
            false => otherwise.clone(),
        };
        Arc::new(Principal { caller, account })
    }

    pub fn requests_in_flight(&self) -> usize {
        self.server.requests.load(Ordering::Relaxed)
    }

    /// Whether the server holds so much that only its reserve is left, or nearly so.
    #[cfg(feature = "http")]
    pub fn is_short(&self) -> bool {
        self.server.bytes.load(Ordering::Relaxed) > self.server.limits.server_bytes / 4 * 3
    }
}

/// What one caller holds.
pub(crate) struct Account {
    name: OnceLock<String>,
    server: Arc<ServerUsage>,
    requests: AtomicUsize,
    bytes: AtomicUsize,
    /// Output that the caller has not read.
    unread: AtomicUsize,
    /// How many handlers wait for `unread` to shrink.
    readers_awaited: AtomicUsize,
    output_shrank: Notify,
    /// What utilities keep for each caller, such as its rates.
    pub slots: Slots,
}

impl Account {
    /// A name that no other account has, for the task store.
    pub fn name(&self) -> &str {
        self.name.get_or_init(|| format!("connection:{}", random_id()))
    }

    /// Charges a request in flight, whose parsed size is `bytes`.
    ///
    /// A retry may go to twice the caller's limit, since the handlers that wait for it count against that limit too.
    #[inline]
    pub fn charge_request(self: &Arc<Self>, bytes: usize, is_retry: bool) -> Result<Charge, RpcError> {
        let limits = &self.server.limits;
        let allowed = if is_retry { limits.caller_requests.saturating_mul(2) } else { limits.caller_requests };
        let mut charge = self.empty_charge();
        charge.is_request = true;
        let of_caller = self.requests.fetch_add(1, Ordering::Relaxed);
        let of_server = self.server.requests.fetch_add(1, Ordering::Relaxed);
        if of_caller >= allowed {
            return Err(at_limit("This caller", format_args!("{} requests in flight", limits.caller_requests)));
        }
        if of_server >= limits.server_requests {
            return Err(at_limit("The server", format_args!("{} requests in flight", limits.server_requests)));
        }
        charge.add_message(bytes)?;
        Ok(charge)
    }

    /// Charges a message that is no request, at its parsed size.
    pub fn charge_message(self: &Arc<Self>, bytes: usize) -> Result<Charge, RpcError> {
        let mut charge = self.empty_charge();
        charge.add_message(bytes)?;
        Ok(charge)
    }

    /// Charges something that is kept for long, such as a session. Such things may take only half of the caller's
    /// budget, so that they leave room for its requests.
    pub fn charge_lasting(self: &Arc<Self>, bytes: usize) -> Result<Charge, RpcError> {
        let mut charge = self.empty_charge();
        charge.resize_lasting(bytes)?;
        Ok(charge)
    }

    /// Charges something that is only kept in case it is asked for, and must leave room for what lasts.
    #[cfg(feature = "http")]
    pub fn charge_optional(self: &Arc<Self>, bytes: usize) -> Option<Charge> {
        let mut charge = self.empty_charge();
        charge.add(bytes, bytes, self.server.limits.caller_bytes / 4).ok()?;
        Some(charge)
    }

    pub fn empty_charge(self: &Arc<Self>) -> Charge {
        Charge { account: self.clone(), is_request: false, on_caller: 0, on_server: 0 }
    }

    /// Whether the server can hold this many more bytes for this caller.
    pub fn server_has_room_for(&self, bytes: usize) -> bool {
        let held = self.server.bytes.load(Ordering::Relaxed) + bytes;
        let limit = self.server.limits.server_bytes;
        let holds_little = || self.bytes.load(Ordering::Relaxed) + self.unread() + bytes <= SMALL_HOLDING_BYTES;
        held <= limit / 8 * 7 || (held <= limit && holds_little())
    }

    pub fn requests_in_flight(&self) -> usize {
        self.requests.load(Ordering::Relaxed)
    }

    pub fn unread(&self) -> usize {
        self.unread.load(Ordering::SeqCst)
    }

    pub fn add_unread(&self, bytes: usize) {
        self.unread.fetch_add(bytes, Ordering::SeqCst);
        self.server.add_bytes(bytes);
    }

    pub fn remove_unread(&self, bytes: usize) {
        self.unread.fetch_sub(bytes, Ordering::SeqCst);
        self.server.bytes.fetch_sub(bytes, Ordering::Relaxed);
        if self.readers_awaited.load(Ordering::SeqCst) > 0 {
            self.output_shrank.notify_one();
        }
    }

    #[inline]
    pub fn has_output_capacity(&self) -> bool {
        self.unread() < self.server.limits.unread_bytes
    }

    /// Waits until the caller has read enough of its earlier output. Those who wait go on one after the other.
    pub async fn wait_for_output_capacity(&self) {
        self.readers_awaited.fetch_add(1, Ordering::SeqCst);
        scopeguard::defer! {
            self.readers_awaited.fetch_sub(1, Ordering::SeqCst);
            self.output_shrank.notify_one();
        }
        while !self.has_output_capacity() {
            self.output_shrank.notified().await;
        }
    }
}

/// A part of a caller's budget, which is given back when this is dropped.
pub(crate) struct Charge {
    account: Arc<Account>,
    is_request: bool,
    on_caller: usize,
    on_server: usize,
}

impl Charge {
    /// Charges more bytes, as a body arrives or a value is mended.
    pub fn grow(&mut self, bytes: usize) -> Result<(), RpcError> {
        let is_small = self.on_caller + bytes <= SMALL_REQUEST_BYTES;
        let limits = &self.account.server.limits;
        // One body is always allowed, however small the budget is set.
        let limit = if is_small { usize::MAX } else { limits.caller_bytes.max(limits.message_bytes) };
        self.add(bytes, bytes, limit)
    }

    /// Changes the size of something that is kept for long. If that is refused, the charge stays as it was.
    pub fn resize_lasting(&mut self, bytes: usize) -> Result<(), RpcError> {
        let Some(freed) = self.on_caller.checked_sub(bytes) else {
            let more = bytes - self.on_caller;
            return self.add(more, more, self.account.server.limits.caller_bytes / 2);
        };
        self.account.bytes.fetch_sub(freed, Ordering::Relaxed);
        self.account.server.bytes.fetch_sub(freed, Ordering::Relaxed);
        self.on_caller -= freed;
        self.on_server -= freed;
        Ok(())
    }

    /// Moves the bytes to a charge of their own, for what outlives the request that brought it.
    pub fn take_bytes(&mut self) -> Self {
        let mut taken = self.account.empty_charge();
        taken.on_caller = std::mem::take(&mut self.on_caller);
        taken.on_server = std::mem::take(&mut self.on_server);
        taken
    }

    #[inline(always)]
    fn add_message(&mut self, bytes: usize) -> Result<(), RpcError> {
        let limits = &self.account.server.limits;
        if bytes > limits.parsed_message_bytes {
            return Err(RpcError::invalid_request(format!(
                "The message would take about {bytes} bytes once parsed, which is over the limit of {}; send fewer values",
                limits.parsed_message_bytes
            )));
        }
        // A message may be larger than the caller's budget. It then counts as most of that, so one fits at a time.
        let on_caller = bytes.min(limits.caller_bytes / 4 * 3);
        let limit = if bytes <= SMALL_REQUEST_BYTES { usize::MAX } else { limits.caller_bytes };
        self.add(on_caller, bytes, limit)
    }

    #[inline(always)]
    fn add(&mut self, on_caller: usize, on_server: usize, caller_limit: usize) -> Result<(), RpcError> {
        let account = &*self.account;
        if !account.server_has_room_for(on_server) {
            return Err(at_limit("The server", format_args!("{} bytes held", account.server.limits.server_bytes)));
        }
        if account.bytes.fetch_add(on_caller, Ordering::Relaxed) + on_caller > caller_limit {
            account.bytes.fetch_sub(on_caller, Ordering::Relaxed);
            return Err(at_limit("This caller", format_args!("{caller_limit} bytes held")));
        }
        account.server.add_bytes(on_server);
        self.on_caller += on_caller;
        self.on_server += on_server;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let account = &*self.account;
        account.bytes.fetch_sub(self.on_caller, Ordering::Relaxed);
        account.server.bytes.fetch_sub(self.on_server, Ordering::Relaxed);
        if self.is_request {
            account.requests.fetch_sub(1, Ordering::Relaxed);
            account.server.requests.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

#[cold]
fn at_limit(whose: &str, limit: std::fmt::Arguments<'_>) -> RpcError {
    RpcError::limit(format!("{whose} is at its limit of {limit}; try again when some of its work has ended"))
}
