//! Each case runs on SQLite, and on PostgreSQL when `LASTWORD_TEST_POSTGRES` names a server.

#![allow(clippy::unwrap_used)]

mod files;
mod perpetuals;

use lastword_store::{Location, Purpose, Store};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

/// Runs each named case once per database. A case gets two stores, as two processes would have.
#[macro_export]
macro_rules! on_both_databases {
    ($($case:ident),+ $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $case() {
                let folder = tempfile::tempdir().unwrap();
                let location = lastword_store::Location::File(folder.path().join("a b?#%.db"));
                super::$case($crate::two_stores(&location).await).await;
            }
        )+}
        mod postgres {$(
            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $case() {
                super::$case($crate::two_stores(&$crate::new_postgres_database().await).await).await;
            }
        )+}
    };
}

async fn two_stores(location: &Location) -> [Store; 2] {
    [Store::open(location, Purpose::Live).await.unwrap(), Store::open_existing(location).await.unwrap()]
}

async fn new_postgres_database() -> Location {
    let (server, name) =
        (std::env::var("LASTWORD_TEST_POSTGRES").unwrap(), format!("test_{}", uuid::Uuid::new_v4().simple()));
    let mut admin = PgConnection::connect(&format!("{server}/postgres")).await.unwrap();
    admin.execute(AssertSqlSafe(format!("CREATE DATABASE {name}"))).await.unwrap();
    Location::Postgres(format!("{server}/{name}"))
}
