//! Tasks in a SQLite file.

use sqlx::query::Query;
use sqlx::sqlite::{
    SqliteArguments, SqliteConnectOptions, SqliteConnection, SqlitePool, SqlitePoolOptions, SqliteSynchronous,
};
use sqlx::{ConnectOptions, Connection};
use tokio::sync::{mpsc, oneshot};

use super::sql::{self, PATIENCE, failed};
use crate::store::{Row, Store, StoreError, Stored};

/// How many writes may wait for the writer, and share one commit.
const GROUP: usize = 256;

type Write = Query<'static, sqlx::Sqlite, SqliteArguments>;
type Queued = (Write, oneshot::Sender<Result<u64, StoreError>>);

pub(super) struct Sqlite {
    reads: SqlitePool,
    /// SQLite has one writer at a time, and each commit waits for the disk, so writes queue here and commit together.
    writes: mpsc::Sender<Queued>,
}

pub(super) async fn open(url: &str) -> Result<Sqlite, StoreError> {
    let options: SqliteConnectOptions = url.parse().map_err(failed)?;
    if url.contains(":memory:") || url.contains("mode=memory") || options.get_filename().as_os_str().is_empty() {
        return Err(StoreError(
            "a SQLite task store needs a file, as in `sqlite://tasks.db`; `memory:` keeps tasks in memory".into(),
        ));
    }
    let options = options
        .create_if_missing(true)
        .busy_timeout(PATIENCE)
        .synchronous(SqliteSynchronous::Full)
        .disable_statement_logging();
    let named = |error: StoreError| StoreError(format!("{}: {error}", options.get_filename().display()));
    let connection = prepare(&options).await.map_err(named)?;

    // The writer has a thread, so that a handler which blocks the runtime cannot leave the file locked.
    let (writes, queue) = mpsc::channel(GROUP);
    let runtime = tokio::runtime::Builder::new_current_thread().build().map_err(failed)?;
    let writer = move || runtime.block_on(write_in_groups(connection, queue));
    std::thread::Builder::new().name("sidetone-sqlite".into()).spawn(writer).map_err(failed)?;
    let reads = SqlitePoolOptions::new().max_connections(4).test_before_acquire(false).connect_lazy_with(options);
    Ok(Sqlite { reads, writes })
}

async fn prepare(options: &SqliteConnectOptions) -> Result<SqliteConnection, StoreError> {
    let mut connection = SqliteConnection::connect_with(options).await.map_err(failed)?;

    // sqlx takes no lock for SQLite, so processes that start together are kept apart by one transaction.
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await.map_err(failed)?;
    sql::migrator().run_direct(None, &mut *transaction, false).await.map_err(sql::migration_failed)?;
    transaction.commit().await.map_err(failed)?;
    use_write_ahead_log(&mut connection).await?;
    Ok(connection)
}

/// Changing the mode needs the file to itself, and SQLite's own wait for locks does not cover that.
async fn use_write_ahead_log(connection: &mut SqliteConnection) -> Result<(), StoreError> {
    let began = std::time::Instant::now();
    loop {
        match sqlx::query("PRAGMA journal_mode = WAL").execute(&mut *connection).await {
            Err(_) if began.elapsed() < PATIENCE => tokio::time::sleep(PATIENCE / 250).await,
            outcome => return outcome.map(drop).map_err(failed),
        }
    }
}

async fn write_in_groups(mut connection: SqliteConnection, mut queue: mpsc::Receiver<Queued>) {
    let mut group = Vec::new();
    while queue.recv_many(&mut group, GROUP).await > 0 {
        // A write that nobody waits for any more has been reported as failed.
        let (writes, waiters): (Vec<_>, Vec<_>) = group.drain(..).filter(|(_, waiter)| !waiter.is_closed()).unzip();
        let counts = commit(&mut connection, writes).await.map_err(failed);
        for (at, waiter) in waiters.into_iter().enumerate() {
            let _gave_up = waiter.send(counts.as_ref().map(|counts| counts[at]).map_err(StoreError::clone));
        }
    }
    let _nobody_to_tell = connection.close().await;
}

async fn commit(connection: &mut SqliteConnection, writes: Vec<Write>) -> sqlx::Result<Vec<u64>> {
    // SQLite ends a transaction by itself when the disk is full, and sqlx's own guard would go on counting it as open.
    let committed = async {
        sqlx::query("BEGIN IMMEDIATE").execute(&mut *connection).await?;
        let mut counts = Vec::with_capacity(writes.len());
        for write in writes {
            counts.push(write.execute(&mut *connection).await?.rows_affected());
        }
        sqlx::query("COMMIT").execute(&mut *connection).await?;
        Ok(counts)
    };
    let committed = committed.await;
    if committed.is_err() {
        let _may_have_ended = sqlx::query("ROLLBACK").execute(connection).await;
    }
    committed
}

impl Sqlite {
    async fn write(&self, query: Write) -> Result<u64, StoreError> {
        let (waiter, count) = oneshot::channel();
        let written = async {
            self.writes.send((query, waiter)).await.map_err(|_| sqlx::Error::WorkerCrashed)?;
            count.await.map_err(|_| sqlx::Error::WorkerCrashed)
        };
        sql::bounded(written).await?
    }
}

impl Store for Sqlite {
    sql::store_methods!("SELECT value FROM json_each($3)");
}
