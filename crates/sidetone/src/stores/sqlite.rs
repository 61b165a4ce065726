//! Tasks in a SQLite file.

use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection, SqlitePool, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection};

use super::sql::{self, PATIENCE, failed};
use crate::store::{Row, Store, StoreError, Stored};

pub(super) struct Sqlite {
    reads: SqlitePool,
    /// SQLite has one writer at a time. One connection queues them fairly, where several would sleep and retry.
    writes: SqlitePool,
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
    let mut connection = SqliteConnection::connect_with(&options).await.map_err(failed)?;

    // sqlx takes no lock for SQLite, so processes that start together are kept apart by one transaction.
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await.map_err(failed)?;
    sql::migrator().run_direct(None, &mut *transaction, false).await.map_err(sql::migration_failed)?;
    transaction.commit().await.map_err(failed)?;
    use_write_ahead_log(&mut connection).await?;
    connection.close().await.map_err(failed)?;

    let pool = |size| {
        SqlitePoolOptions::new().max_connections(size).test_before_acquire(false).connect_lazy_with(options.clone())
    };
    Ok(Sqlite { reads: pool(4), writes: pool(1) })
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

impl Store for Sqlite {
    sql::store_methods!("SELECT value FROM json_each($3)");
}
