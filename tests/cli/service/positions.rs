//! One position, changed by its owner at each door.

use lastword_fakes::Fake;
use lastword_gate::order::EntryOrder;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{
    Server,
    messengers::{Messengers, OWNER},
    until,
};
use crate::{
    Sandbox,
    halts::{account_with_entry, account_with_position},
};

/// The price that is so many cents ahead of another.
fn ahead(order: &EntryOrder, price: lastword_gate::units::Price, cents: i64) -> Decimal {
    price.get() + order.bracket.side.signed(Decimal::new(cents, 2))
}

fn stop_and_target(fake: &Fake) -> [Decimal; 2] {
    let exchange = fake.exchange();
    [exchange.live_stops()[0].0, exchange.live_targets()[0].0]
}

#[tokio::test(flavor = "multi_thread")]
async fn from_the_command_line_with_no_service() {
    let sandbox = Sandbox::new();
    let (fake, order) = account_with_position(&sandbox, "a").await;
    let id = &order.id;
    assert!(sandbox.run("status").stdout.contains(id.as_str()));
    let stop = ahead(&order, order.bracket.stop_loss, 1);
    let target = ahead(&order, order.bracket.take_profit, 100);
    assert!(sandbox.run(&format!("position stop {id} {stop}")).ok().starts_with("Done: move the stop"));
    assert_eq!(sandbox.run(&format!("position target simusdt {target} --json")).json()["progress"], "done");
    assert_eq!(stop_and_target(&fake), [stop, target]);
    sandbox.run(&format!("position stop {id} {}", order.bracket.stop_loss)).fails(1, "never loosens");
    sandbox.run(&format!("position reduce {id}")).fails(2, "--qty");
    sandbox.run("position close nothing").fails(1, "POSITION_NOT_FOUND");
    sandbox.run(&format!("position reduce {id} --qty 1")).ok();
    assert_eq!(fake.exchange().position.abs(), order.qty.get() - Decimal::ONE);

    let (_other, entry) = account_with_entry(&sandbox, "b").await;
    sandbox.run("position close SIMUSDT").fails(1, entry.id.as_str());
    assert_eq!(sandbox.run(&format!("position cancel {} --json", entry.id)).json()["order"]["status"], "cancelled");

    fake.exchange().quirks.refuses_closes = true;
    sandbox.run(&format!("position close {id} --wait 0")).fails(1, "Not done yet");
    assert_eq!(stop_and_target(&fake), [stop, target]);
    fake.exchange().quirks.refuses_closes = false;
    assert_eq!(sandbox.run("position close SIMUSDT --json").json()["order"]["exit_reason"], "requested");
    assert!(!sandbox.run("status").stdout.contains("HALTED"));
}

#[tokio::test(flavor = "multi_thread")]
async fn from_the_api_the_dashboard_and_telegram() {
    let messengers = Messengers::start().await;
    let sandbox = Messengers::sandbox();
    sandbox.write("home/lastword.toml", messengers.settings());
    let (fake, order) = account_with_position(&sandbox, "a").await;
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    messengers.link(&server, &admin, OWNER).await;
    messengers.link(&server, &server.invite(&admin, "bob").await, 88).await;
    let path = format!("/positions/{}", order.id);

    let stop = ahead(&order, order.bracket.stop_loss, 1);
    let target = ahead(&order, order.bracket.take_profit, 100);
    server.ok(&admin, &format!("POST /v1{path}/stop"), json!({"price": stop})).await;
    let both = server.call(&admin, &format!("POST /v1{path}/reduce"), json!({"qty": 1, "percent": 5})).await;
    assert_eq!(both.status, 400);
    assert!(server.page(&admin, "/").await.text.contains(&format!("href=\"{path}\"")));
    assert!(server.page(&admin, &path).await.text.contains("Tighten"));
    assert_eq!(server.post_form(&admin, &path, "action=target&target=soon").await.status, 400);
    server.post_form(&admin, &path, &format!("action=target&target={target}")).await;
    until("both levels have moved", async || stop_and_target(&fake) == [stop, target]).await;

    assert!(messengers.say(88, &format!("/close {}", order.id)).await.contains("POSITION_NOT_FOUND"));
    messengers.say(OWNER, "/close").await;
    messengers.message_with(&format!("/close {}", order.id)).await;
    assert!(!fake.exchange().position.is_zero());
    messengers.say(OWNER, "/close SIMUSDT").await;
    until("it is closed", async || fake.exchange().position.is_zero()).await;
    assert_eq!(server.ok(&admin, "GET /v1/halts", Value::Null).await["accounts"], json!({}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_protection_counts_from_when_it_is_turned_on_and_zero_is_no_way_to_say_off() {
    let sandbox = Sandbox::new();
    let (fake, order) = account_with_position(&sandbox, "a").await;
    fake.exchange().trade_at(order.bracket.stop_loss.get());
    sandbox.run("reconcile").ok();
    sandbox.run("account limits a max_losing_streak=1 trail_atr=2.5 max_hold_hours=4").ok();
    sandbox.run("account limits a trail_atr=0").fails(2, "0.01 to 100");
    sandbox.run("account limits a max_hold_hours=off").ok();
    sandbox.run("reconcile").ok();

    let account = sandbox.run("account list --json").json()["accounts"][0].take();
    assert_eq!(account["halted"], Value::Null);
    let limits = ["max_losing_streak", "trail_atr", "max_hold_hours"].map(|key| account["limits"][key].clone());
    assert_eq!(limits, [json!(1), json!("2.5"), Value::Null]);
}
