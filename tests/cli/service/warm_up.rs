//! The service reads as much history as a setup can depend on.

use jiff::{SignedDuration, Timestamp};
use lastword_fakes::model::all_roles;
use lastword_market::{Calendar, Timeframe};

use super::{
    Server,
    stage::{Script, Stage},
    text, until,
};
use crate::Sandbox;

#[tokio::test]
async fn after_a_time_down_it_warms_up_from_before_the_first_candle_that_it_missed() {
    let script = Script::at(Calendar::Utc.period(Timeframe::M1, Timestamp::now()).start);
    let stage = Stage::new(Sandbox::new(), &script, "", all_roles).await;
    let first_missed = *script.minutes.keys().nth_back(100).unwrap();
    let mut missed = stage.data.exchange().minutes.as_mut().unwrap().split_off(&first_missed);
    let server = Server::start(&stage.sandbox, "");
    let admin = server.first_user().await;
    let last_close = async || server.get(&admin, "/v1/status").await["feeds"][0]["last_close"].clone();
    until("it has warmed up", async || last_close().await.is_string()).await;
    let stopped_at: Timestamp = text(&last_close().await).parse().unwrap();
    server.stop().await;

    let asked_before = stage.data.requests().len();
    stage.data.exchange().minutes.as_mut().unwrap().append(&mut missed);
    let server = Server::start(&stage.sandbox, "");
    assert_eq!(stage.timeline(&server, &admin).await["skipped"], "missed");
    let asked = stage.data.requests().split_off(asked_before);
    let earliest = asked.iter().filter_map(|request| request.param("start").parse::<i64>().ok()).min();
    // The stage sets `warm_up_days` to 4.
    assert_eq!(earliest, Some((stopped_at - SignedDuration::from_hours(4 * 24)).as_millisecond()));
}
