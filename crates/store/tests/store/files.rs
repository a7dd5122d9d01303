use lastword_store::{Location, Purpose, Store, StoreError};
use sqlx::{Connection, Executor, SqliteConnection};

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

#[tokio::test]
async fn a_database_keeps_its_purpose_and_one_from_a_newer_version_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.db");
    let location = Location::File(path.clone());
    Store::open(&location, Purpose::Replayed).await.unwrap().close().await;
    assert!(matches!(Store::open(&location, Purpose::Live).await, Err(StoreError::WrongPurpose(..))));

    let mut connection = SqliteConnection::connect(&format!("sqlite:{}", path.display())).await.unwrap();
    let future_migration = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES (9999, '', 1, x'00', 0)";
    connection.execute(future_migration).await.unwrap();
    assert!(matches!(Store::open_existing(&location).await, Err(StoreError::FromNewerVersion)));
}
