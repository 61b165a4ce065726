//! The task stores, and the URL that chooses one.

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::sync::Arc;

use crate::store::{Memory, StoreError, TaskStore};

impl TaskStore {
    /// Opens `memory:`, `sqlite://FILE` (feature `sqlite`) or `postgres://...` (feature `postgres`).
    ///
    /// A database is brought to this version's schema, which is safe while other replicas start too. One that a newer
    /// version has used is refused, untouched.
    pub async fn open(url: &str) -> Result<Self, StoreError> {
        let url = url.trim();
        let needs = |feature: &str| Err(StoreError(format!("this task store needs sidetone's `{feature}` feature")));
        match url.split(':').next().unwrap_or_default() {
            "memory" => Ok(Self(Arc::new(Memory::default()))),
            #[cfg(feature = "sqlite")]
            "sqlite" => Ok(Self(Arc::new(sqlite::open(url).await?))),
            #[cfg(feature = "postgres")]
            "postgres" | "postgresql" => Ok(Self(Arc::new(postgres::open(url).await?))),
            scheme if scheme == "sqlite" || scheme.starts_with("postgres") => needs(scheme.trim_end_matches("ql")),
            _ => Err(StoreError("a task store's URL is `memory:`, `sqlite://FILE` or `postgres://...`".into())),
        }
    }
}
