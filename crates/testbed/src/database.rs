//! A task database, for looking into it and for setting it up behind the library's back.

use std::path::PathBuf;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};
use tempfile::TempDir;

use crate::PATIENCE;

/// A SQLite or PostgreSQL database.
pub struct Database {
    /// Its URL, as a task store takes it.
    pub url: String,
    directory: Option<TempDir>,
}

impl Database {
    /// A SQLite file that does not exist yet, and is removed when this is dropped.
    pub fn sqlite() -> Self {
        let directory = tempfile::tempdir().expect("a directory");
        Self { url: format!("sqlite://{}", directory.path().join("tasks.db").display()), directory: Some(directory) }
    }

    pub(crate) fn at(url: String) -> Self {
        Self { url, directory: None }
    }

    /// Its file, if it is SQLite.
    pub fn file(&self) -> Option<PathBuf> {
        self.directory.as_ref().map(|directory| directory.path().join("tasks.db"))
    }

    /// Runs statements, and returns the first column of their rows, which must be text.
    pub async fn run(&self, statements: &str) -> Vec<String> {
        let statements = sqlx::raw_sql(AssertSqlSafe(statements.to_owned()));
        let texts: sqlx::Result<_> = async {
            let Some(file) = self.file() else {
                let mut connection = PgConnection::connect(&self.url).await?;
                let rows = statements.fetch_all(&mut connection).await?;
                connection.close().await?;
                return rows.iter().map(|row| row.try_get(0)).collect();
            };
            let options = SqliteConnectOptions::new().filename(file).create_if_missing(true).busy_timeout(PATIENCE);
            let mut connection = SqliteConnection::connect_with(&options).await?;
            let rows = statements.fetch_all(&mut connection).await?;
            connection.close().await?;
            rows.iter().map(|row| row.try_get(0)).collect()
        }
        .await;
        texts.expect("the statements run")
    }
}
