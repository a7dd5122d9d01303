use lastword_store::{DataKind, Location, Store, StoreError};

use crate::Database;

crate::on_both_databases!(a_database_keeps_its_purpose_and_one_from_a_newer_version_is_refused_untouched);

#[tokio::test]
async fn a_file_that_is_missing_or_not_ours_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notes.db");
    let location = Location::File(path.clone());
    assert!(matches!(Store::open_existing(&location).await, Err(StoreError::Missing(_))));
    assert!(!path.exists());
    std::fs::write(&path, "my notes").unwrap();
    assert!(matches!(Store::open_existing(&location).await, Err(StoreError::NotOurs(_))));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "my notes");
}

async fn a_database_keeps_its_purpose_and_one_from_a_newer_version_is_refused_untouched(
    Database { mut backdoor, location, .. }: Database,
) {
    assert!(matches!(Store::open(&location, DataKind::Replayed).await, Err(StoreError::WrongPurpose(..))));

    // This also leaves one of our own migrations unapplied, and that must stay so.
    backdoor.run("UPDATE _sqlx_migrations SET version = 9999 WHERE version = 5; DROP TABLE trials").await.unwrap();
    let bytes = || match &location {
        Location::File(path) => {
            [path.clone(), path.with_extension("db-wal")].map(|file| std::fs::read(file).unwrap()).concat()
        }
        _ => Vec::new(),
    };
    let before = bytes();
    for opened in [Store::open_existing(&location).await, Store::open(&location, DataKind::Live).await] {
        assert!(matches!(opened, Err(StoreError::FromNewerVersion)));
    }
    assert!(bytes() == before && backdoor.run("SELECT * FROM trials").await.is_err());
}
