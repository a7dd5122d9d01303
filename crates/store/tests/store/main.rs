//! Each case runs on SQLite, and on PostgreSQL when `LASTWORD_TEST_POSTGRES` names a server.
#![allow(clippy::unwrap_used)]

mod audit;
mod files;
mod leases;
mod perpetuals;
mod trials;

use lastword_fakes::database::{Backdoor, new_postgres};
use lastword_store::{DataKind, Location, Store};

/// Runs each named case once per database.
#[macro_export]
macro_rules! on_both_databases {
    ($($case:ident),+ $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $case() {
                let folder = tempfile::tempdir().unwrap();
                super::$case($crate::Database::in_file(&folder.path().join("a b?#%.db")).await).await;
            }
        )+}
        mod postgres {$(
            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $case() {
                super::$case($crate::Database::on_postgres().await).await;
            }
        )+}
    };
}

pub struct Database {
    /// As two processes would have.
    stores: [Store; 2],
    backdoor: Backdoor,
    location: Location,
}

impl Database {
    async fn in_file(path: &std::path::Path) -> Database {
        let location = Location::File(path.into());
        Database { stores: two_stores(&location).await, backdoor: Backdoor::to_file(path).await, location }
    }

    async fn on_postgres() -> Database {
        let url = new_postgres().await.unwrap();
        let location = Location::Postgres(url.clone());
        Database { stores: two_stores(&location).await, backdoor: Backdoor::to(&url).await, location }
    }
}

async fn two_stores(location: &Location) -> [Store; 2] {
    [Store::open(location, DataKind::Live).await.unwrap(), Store::open_existing(location).await.unwrap()]
}
