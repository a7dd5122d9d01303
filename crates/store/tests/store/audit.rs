use lastword_store::{Actor, AuditFault::*, Store};

use crate::{Database, perpetuals::NOW};

crate::on_both_databases!(
    the_log_refuses_changes_and_names_the_first_that_is_forced,
    a_log_rewritten_with_its_hashes_is_caught_by_an_anchor
);

/// From both processes at once.
async fn write(stores: &[Store; 2], reason: &str, each: usize) {
    let write = async |store: &Store| {
        for _ in 0..each {
            store.set_halt(None, Some(reason), &Actor { user: None, at: NOW }).await.unwrap();
        }
    };
    tokio::join!(write(&stores[0]), write(&stores[1]));
}

async fn drop_the_guard(Database { backdoor, .. }: &mut Database) {
    let sql = if backdoor.is_postgres() {
        "DROP TRIGGER events_append_only ON events"
    } else {
        "DROP TRIGGER events_no_update; DROP TRIGGER events_no_delete"
    };
    backdoor.run(sql).await.unwrap();
}

async fn the_log_refuses_changes_and_names_the_first_that_is_forced(mut database: Database) {
    write(&database.stores, "news", 10).await;
    let sound = database.stores[0].verify_audit(None, |_| {}).await.unwrap();
    assert_eq!((sound.records, sound.fault), (20, None));
    for sql in ["UPDATE events SET at = 0", "DELETE FROM events"] {
        assert!(database.backdoor.run(sql).await.unwrap_err().contains("append-only"));
    }

    drop_the_guard(&mut database).await;
    let altered = |seq| Altered { seq, subject: "control:halt".into() };
    for (sql, fault) in [
        ("UPDATE audit_head SET hash = 'x'", WrongHead { seq: 20 }),
        ("DELETE FROM events WHERE seq = 20", Missing { seq: 20 }),
        ("UPDATE events SET body = REPLACE(body, 'news', 'luck') WHERE seq = 12", altered(12)),
        ("DELETE FROM events WHERE seq = 7", Missing { seq: 7 }),
        ("UPDATE events SET at = at + 1 WHERE seq = 5", altered(5)),
        ("UPDATE events SET account_id = 'a' WHERE seq = 1", altered(1)),
    ] {
        database.backdoor.run(sql).await.unwrap();
        assert_eq!(database.stores[1].verify_audit(None, |_| {}).await.unwrap().fault, Some(fault), "{sql}");
    }
}

async fn a_log_rewritten_with_its_hashes_is_caught_by_an_anchor(mut database: Database) {
    write(&database.stores, "news", 2).await;
    let (_, anchor) = database.stores[0].audit_head().await.unwrap();
    write(&database.stores, "news", 2).await;
    assert_eq!(database.stores[0].verify_audit(Some(&anchor), |_| {}).await.unwrap().fault, None);

    drop_the_guard(&mut database).await;
    database.backdoor.run("DELETE FROM events; UPDATE audit_head SET seq = 0, hash = ''").await.unwrap();
    write(&database.stores, "luck", 4).await;
    for (anchor, fault) in [(None, None), (Some(anchor.as_str()), Some(NoAnchor))] {
        assert_eq!(database.stores[0].verify_audit(anchor, |_| {}).await.unwrap().fault, fault);
    }
}
