//! Real keepers and workers, on paused time and a clock that can be stepped.

mod cluster;
mod feeds;

use jiff::SignedDuration;
use lastword_engine::{
    health::{Condition, Presence},
    leases::Lease,
    readings::WorkerState,
};
use lastword_store::Outage;

use self::cluster::{CHORE, Cluster, LEASE_SECONDS};

const HOUR: SignedDuration = SignedDuration::from_hours(1);

#[tokio::test(start_paused = true)]
async fn a_dead_node_is_taken_over_within_one_lease_whatever_its_clock_did() {
    for error in [-HOUR, SignedDuration::ZERO, HOUR] {
        let cluster = Cluster::new().await;
        let dead = cluster.start_with_clock_off_by(error);
        cluster.run_for(7).await;
        dead.kill();

        let heir = cluster.start();
        let mut conditions = Vec::new();
        for _ in 0..LEASE_SECONDS {
            cluster.run_for(1).await;
            conditions.push(heir.service.node_health().condition());
        }
        assert!(heir.passes() > 0, "{error}");
        assert!(conditions.contains(&Condition::Down), "work with no worker was shown as healthy");
        let health = heir.status().await.health;
        assert_eq!((health.condition(), health.nodes()), (Condition::Ok, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_live_node_keeps_its_work_whatever_its_clock_does() {
    let cluster = Cluster::new().await;
    let holder = cluster.start_with_clock_off_by(-HOUR);
    cluster.run_for(1).await;
    let other = cluster.start();
    for step in [HOUR * 48, -HOUR * 96] {
        cluster.run_for(2 * LEASE_SECONDS).await;
        holder.clock.step(step);
        assert!(holder.holds(CHORE));
    }
    cluster.run_for(2 * LEASE_SECONDS).await;
    assert_eq!(other.passes(), 0);
    let health = other.status().await.health;
    assert_eq!((health.condition(), health.nodes()), (Condition::Ok, 2));

    holder.kill();
    cluster.run_for(LEASE_SECONDS).await;
    assert!(other.holds(CHORE) && !holder.holds(CHORE));
    assert_eq!(holder.service.node_health().presence, Presence::Stalled);
}

#[tokio::test(start_paused = true)]
async fn workers_go_on_while_the_database_takes_no_writes_and_keep_their_leases_after() {
    let mut cluster = Cluster::new().await;
    let holder = cluster.start();
    cluster.run_for(1).await;
    let other = cluster.start();
    cluster.run_for(4).await;

    cluster.refuse_writes(true).await;
    for _ in 0..4 {
        let passes = holder.passes();
        cluster.run_for(LEASE_SECONDS).await;
        assert!(holder.holds(CHORE) && holder.passes() > passes);
        let health = holder.service.node_health();
        assert_eq!(health.condition(), Condition::Down);
        assert_eq!(health.database.unwrap().outage, Outage::Failing);
    }
    let from_outside = cluster.command().status(Vec::new()).await.unwrap();
    assert_eq!(from_outside.health.presence, Presence::Unknown);
    assert!(from_outside.faults[0].contains("no room"), "{:?}", from_outside.faults);

    cluster.refuse_writes(false).await;
    cluster.run_for(LEASE_SECONDS).await;
    assert!(holder.holds(CHORE));
    assert_eq!(other.passes(), 0);
    assert_eq!(holder.status().await.health.condition(), Condition::Ok);
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_is_stuck_in_a_pass_is_unhealthy() {
    let cluster = Cluster::new().await;
    let node = cluster.start();
    cluster.run_for(5).await;
    let hang = node.turnstile.lock().await;
    cluster.run_for(125).await;
    let health = node.status().await.health;
    assert_eq!(health.condition(), Condition::Down);
    assert!(health.workers.iter().any(|worker| worker.state == WorkerState::Stuck));
    drop(hang);
    cluster.run_for(4).await;
    assert_eq!(node.service.node_health().condition(), Condition::Ok);
}

#[tokio::test(start_paused = true)]
async fn a_command_takes_an_account_from_a_dead_holder_and_never_from_a_live_one() {
    let cluster = Cluster::new().await;
    let accounts = [cluster.add_paper_account().await];
    let lease = Lease::Account(accounts[0].id.clone());
    let holder = cluster.command_with_clock_off_by(HOUR);
    let command = cluster.command();
    for _ in 0..2 * LEASE_SECONDS {
        holder.stand_in(&accounts).await.unwrap();
        command.stand_in(&accounts).await.unwrap();
        assert!(!command.leases.holds(&lease));
        cluster.run_for(1).await;
    }
    for _ in 0..LEASE_SECONDS {
        command.stand_in(&accounts).await.unwrap();
        assert!(!(command.leases.holds(&lease) && holder.leases.holds(&lease)));
        cluster.run_for(1).await;
    }
    assert!(command.leases.holds(&lease));
}
