use jiff::SignedDuration;
use lastword_gate::ids::NodeId;
use lastword_store::{Fence, LeaseRow, Store, StoreError};

use crate::{Database, perpetuals::NOW};

crate::on_both_databases!(
    a_lease_has_one_holder_and_fences_out_the_last,
    a_released_lease_goes_to_the_node_that_asked,
    a_lease_that_was_renewed_meanwhile_is_not_revoked
);

async fn take(store: &Store, node: &str, second: i64) -> bool {
    let (mut tx, now) = (store.begin().await.unwrap(), NOW + SignedDuration::from_secs(second));
    let is_taken = tx.take_lease("work", &NodeId::new(node), now, now + SignedDuration::from_secs(10)).await.unwrap();
    tx.commit().await.unwrap();
    is_taken
}

async fn revoke(store: &Store, seen: &LeaseRow) -> bool {
    let mut tx = store.begin().await.unwrap();
    let is_revoked = tx.revoke_lease(seen).await.unwrap();
    tx.commit().await.unwrap();
    is_revoked
}

async fn may_write(store: &Store, node: &str) -> bool {
    let fenced = store.begin().await.unwrap().fence(&Fence { lease: "work".into(), holder: NodeId::new(node) }).await;
    assert!(matches!(fenced, Ok(()) | Err(StoreError::LostLease(_))));
    fenced.is_ok()
}

async fn a_lease_has_one_holder_and_fences_out_the_last(Database { stores: [one, other], .. }: Database) {
    for round in 0..10 {
        let (a, b) = (format!("a{round}"), format!("b{round}"));
        if let Some(last) = one.lease("work").await.unwrap() {
            assert!(revoke(&one, &last).await);
        }
        let taken = tokio::join!(take(&one, &a, round * 10), take(&other, &b, round * 10));
        assert!(taken.0 != taken.1 && !take(&one, "late", round * 10 + 3_600).await);
        assert_eq!((may_write(&one, &a).await, may_write(&one, &b).await), taken);
    }
    assert!(!may_write(&one, "a8").await && !may_write(&one, "b8").await);
}

async fn a_released_lease_goes_to_the_node_that_asked(Database { stores: [store, _], .. }: Database) {
    take(&store, "a", 0).await;
    let mut tx = store.begin().await.unwrap();
    tx.ask_for_lease("work", &NodeId::new("b")).await.unwrap();
    tx.release_lease("work", &NodeId::new("a")).await.unwrap();
    tx.commit().await.unwrap();
    assert_eq!([may_write(&store, "a").await, may_write(&store, "b").await], [false, true]);
}

async fn a_lease_that_was_renewed_meanwhile_is_not_revoked(Database { stores: [one, other], .. }: Database) {
    take(&one, "a", 0).await;
    let seen = other.lease("work").await.unwrap().unwrap();
    let mut tx = one.begin().await.unwrap();
    // The holder's clock has stood still.
    tx.renew_leases(&NodeId::new("a"), seen.expires_at).await.unwrap();
    tx.commit().await.unwrap();
    assert!(!revoke(&other, &seen).await);
    assert!(may_write(&one, "a").await);
}
