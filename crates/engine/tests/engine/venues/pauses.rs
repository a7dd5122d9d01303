//! A venue that asks for quiet, and one that is asked for more than it allows.

use std::time::Duration;

use futures::future::join_all;
use lastword_fakes::{Fault, KEY};
use lastword_gate::names::Venue;
use lastword_venues::{Lane, VenueError, in_lane};
use tokio::time::{Instant, sleep};

use super::{
    contract::Held,
    loopback::{ROUND_TRIP, Site},
    rig::REAL,
};

/// An account whose routine read has just drawn a web page that says "forbidden".
async fn forbidden() -> Held {
    let held = Held::protected(Venue::Bybit).await;
    held.site.fake.inject_at("", Fault::Intercept(403, "<html>Forbidden</html>".into()));
    held.broker.balance().await.unwrap_err();
    held.site.fake.take_requests();
    held
}

#[tokio::test(start_paused = true)]
async fn one_forbidden_page_holds_up_no_close_and_the_close_ends_the_pause() {
    let held = forbidden().await;
    held.site.fake.recover();
    assert_eq!(in_lane(Lane::Exit, held.close("10")).await, Ok(()));
    assert_eq!(held.broker.pause(), None);
    assert!(in_lane(Lane::Entry, held.broker.balance()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_pause_is_shown_and_what_it_stops_says_that_nothing_was_sent_and_why() {
    let held = forbidden().await;
    sleep(Duration::from_secs(100)).await;
    let pause = held.broker.pause().unwrap();
    assert_eq!((pause.remaining.as_secs(), pause.cause.contains("HTTP 403")), (500, true));
    for lane in [Lane::Entry, Lane::Routine] {
        let Err(VenueError::Refused(why)) = in_lane(lane, held.broker.balance()).await else { panic!() };
        assert!(why.starts_with(&format!("not sent, because {}", pause.cause)), "{why}");
    }
    assert!(held.site.fake.requests().is_empty());

    held.site.fake.recover();
    sleep(pause.remaining).await;
    assert!(held.broker.pause().is_none() && held.broker.balance().await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn exits_and_watching_each_get_a_try_every_15_seconds_for_as_long_as_it_lasts() {
    let held = forbidden().await;
    let began = Instant::now();
    let mut tries = Vec::new();
    for second in 0..=45 {
        tokio::time::sleep_until(began + Duration::from_millis(1_010) * second).await;
        in_lane(Lane::Watch, held.broker.position(&held.order)).await.unwrap_err();
        in_lane(Lane::Exit, held.close("10")).await.unwrap_err();
        tries.extend(held.site.fake.take_requests().iter().map(|request| (second, request.is_write())));
    }
    let expected = [(0, true), (15, false), (15, true), (30, false), (30, true), (45, false), (45, true)];
    assert_eq!(tries, expected);

    held.site.fake.recover();
    sleep(Duration::from_secs(15)).await;
    in_lane(Lane::Watch, held.broker.position(&held.order)).await.unwrap();
    assert_eq!(held.broker.pause(), None);
}

#[tokio::test(start_paused = true)]
async fn a_long_429_at_any_venue_pauses_one_account_and_not_its_exits() {
    for venue in REAL {
        let held = Held::protected(venue).await;
        held.site.fake.add_account("other");
        held.site.fake.inject_at("", Fault::RetryAfter(120));
        held.broker.balance().await.unwrap_err();
        held.site.fake.recover();
        assert!(held.site.adapter("other").broker.balance().await.is_ok());
        assert!(held.site.adapter(KEY).broker.pause().is_some_and(|pause| pause.cause.contains("429")));
        assert_eq!(in_lane(Lane::Exit, held.close("10")).await, Ok(()), "{venue}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_close_does_not_wait_for_thousands_of_other_reads_and_none_of_those_fails_for_waiting() {
    let held = Held::protected(Venue::Bybit).await;
    let Site { fake, .. } = &held.site;
    fake.enforce_limits();
    let keys = Vec::from_iter((0..100).map(|number| format!("key{number}")));
    keys.iter().for_each(|key| fake.add_account(key));
    let brokers = Vec::from_iter(keys.iter().map(|key| held.site.adapter(key).broker));
    let lanes = [Lane::Entry, Lane::Watch, Lane::Routine].into_iter().cycle().take(45);
    let reads = lanes.flat_map(|lane| {
        let in_time = |read| lastword_venues::within(Duration::from_secs(30), read);
        brokers.iter().map(move |broker| in_time(in_lane(lane, broker.balance())))
    });
    let close = async {
        sleep(Duration::from_secs(1)).await;
        let asked = Instant::now();
        in_lane(Lane::Exit, held.close("10")).await.map(|()| asked.elapsed())
    };

    let began = Instant::now();
    let (reads, close) = tokio::join!(join_all(reads), close);
    assert_eq!(close, Ok(ROUND_TRIP));
    assert!(began.elapsed() > Duration::from_secs(30) && reads.iter().all(|read| matches!(read, Some(Ok(_)))));
    assert_eq!(fake.breaches(), 0);
}

#[tokio::test(start_paused = true)]
async fn two_adapters_with_one_key_keep_under_its_limit_together() {
    let held = Held::bare(Venue::Bybit);
    held.site.fake.enforce_limits();
    let brokers = [held.broker.clone(), held.site.adapter(KEY).broker];
    let sent = join_all(brokers.iter().cycle().take(30).map(|broker| broker.protect(&held.order))).await;
    assert_eq!((sent, held.site.fake.breaches()), (vec![Ok(()); 30], 0));
}
