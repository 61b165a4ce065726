//! Tasks in PostgreSQL, which also carries notices between replicas.

use std::time::Duration;

use sqlx::postgres::{PgArguments, PgConnectOptions, PgConnection, PgListener, PgPool, PgPoolOptions};
use sqlx::query::Query;
use sqlx::{ConnectOptions, Connection};
use tokio::sync::mpsc;

use super::rows::{Listener, Row, Store, StoreError, Stored};
use super::sql::{self, PATIENCE, failed};
use crate::support::BoxFuture;

const CHANNEL: &str = "sidetone";
const RETRY: Duration = Duration::from_millis(500);
/// After this much silence the listening connection is tested, since a failover may leave it open and deaf.
const QUIET: Duration = Duration::from_secs(15);

pub(super) struct Postgres {
    reads: PgPool,
    /// Apart from the reads, so that a flood of polls cannot delay the renewal of a lease.
    writes: PgPool,
}

pub(super) async fn open(url: &str) -> Result<Postgres, StoreError> {
    let options = url.parse::<PgConnectOptions>().map_err(failed)?.disable_statement_logging();
    let mut connection = sql::bounded(PgConnection::connect_with(&options)).await?;
    // Closing the connection also frees the migrations' lock, which a refusal leaves held.
    let migrated = sql::migrator().run_direct(None, &mut connection, false).await.map_err(sql::migration_failed);
    let probed = sql::bounded(sqlx::query(sql::WRITE_PROBE).execute(&mut connection)).await;
    connection.close().await.map_err(failed)?;
    migrated.and(probed)?;

    // A connection that has just been used is not worth a round trip to test.
    let pool = |size| {
        let pool = PgPoolOptions::new().max_connections(size).acquire_timeout(PATIENCE).test_before_acquire(false);
        let pool = pool.before_acquire(|connection, state| {
            Box::pin(async move { Ok(state.idle_for < RETRY || connection.ping().await.is_ok()) })
        });
        pool.connect_lazy_with(options.clone())
    };
    Ok(Postgres { reads: pool(6), writes: pool(6) })
}

impl Postgres {
    async fn write(&self, mut queries: Vec<Query<'static, sqlx::Postgres, PgArguments>>) -> Result<u64, StoreError> {
        let first = queries.remove(0);
        if queries.is_empty() {
            return Ok(sql::bounded(first.execute(&self.writes)).await?.rows_affected());
        }
        let together = async {
            let mut transaction = self.writes.begin().await?;
            let count = first.execute(&mut *transaction).await?.rows_affected();
            for query in queries {
                query.execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
            Ok(count)
        };
        sql::bounded(together).await
    }
}

impl Store for Postgres {
    sql::store_methods!("SELECT json_array_elements_text($3::json)");

    fn relay(&self, outgoing: mpsc::Receiver<String>, incoming: Listener) -> Option<BoxFuture<'static, ()>> {
        let (reads, writes) = (self.reads.clone(), self.writes.clone());
        Some(Box::pin(async move {
            tokio::select! {
                () = notify(&writes, outgoing) => {}
                () = listen(&reads, incoming) => {}
            }
        }))
    }
}

async fn notify(pool: &PgPool, mut outgoing: mpsc::Receiver<String>) {
    let mut messages = Vec::new();
    while outgoing.recv_many(&mut messages, 1_000).await > 0 {
        let send = || {
            sqlx::query("SELECT pg_notify($1, message) FROM unnest($2::text[]) AS message")
                .bind(CHANNEL)
                .bind(&messages)
                .execute(pool)
        };
        while sql::bounded(send()).await.is_err() && !outgoing.is_closed() {
            tokio::time::sleep(RETRY).await;
        }
        messages.clear();
    }
}

async fn listen(pool: &PgPool, incoming: Listener) {
    loop {
        // The scheduler tells the operator when the database is away.
        listen_until_cut(pool, &incoming).await.ok();
        tokio::time::sleep(RETRY).await;
    }
}

async fn listen_until_cut(pool: &PgPool, incoming: &Listener) -> Result<(), StoreError> {
    let mut listener = sql::bounded(PgListener::connect_with(pool)).await?;
    listener.eager_reconnect(false);
    sql::bounded(listener.listen(CHANNEL)).await?;
    incoming(None);
    loop {
        match tokio::time::timeout(QUIET, listener.try_recv()).await {
            Ok(Ok(Some(notification))) => incoming(Some(notification.payload())),
            Ok(cut) => return cut.map(drop).map_err(failed),
            Err(_quiet) => _ = sql::bounded(sqlx::query("SELECT 1").execute(&mut listener)).await?,
        }
    }
}
