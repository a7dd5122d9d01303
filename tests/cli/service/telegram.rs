//! Telegram's flows, against a fake that has the Bot API's own limits and errors.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use lastword_engine::{readings::Feed, views::publish_replayed_market};
use lastword_fakes::telegram::BOT_NAME;
use lastword_gate::names::Venue;
use lastword_market::{
    Market, Timeframe,
    setup::{PoiState, Scanner},
};
use lastword_store::{Location, Store};
use serde_json::{Value, json};

use super::{
    Server,
    messengers::{Messengers, OWNER},
    text, until,
};
use crate::{Sandbox, mcp_client::Client};

const BOB: i64 = 88;
const STRANGER: i64 = 99;

/// An admin whose account `paper` needs approval, and Bob, who has no account. Both have linked their chats.
struct Linked {
    messengers: Messengers,
    server: Server,
    admin: String,
    bob: String,
    sandbox: Sandbox,
}

async fn linked() -> Linked {
    let messengers = Messengers::start().await;
    let sandbox = Messengers::sandbox();
    sandbox.write("home/lastword.toml", messengers.settings());
    sandbox.run("account add paper --venue paper").ok();
    sandbox.run("account autonomy paper approval").ok();
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    let bob = server.invite(&admin, "bob").await;
    messengers.link(&server, &admin, OWNER).await;
    messengers.link(&server, &bob, BOB).await;
    Linked { messengers, server, admin, bob, sandbox }
}

#[tokio::test]
async fn a_button_pressed_by_someone_else_twice_or_late_does_nothing() {
    let Linked { messengers, server, admin, sandbox, .. } = &linked().await;
    let orders = async || server.get(admin, "/v1/orders").await["condor_orders"].as_array().unwrap().len();

    let mut client = Client::start(sandbox, "--proposal-ttl 1h");
    let confirm = client.propose_entry();
    assert!(client.try_call("trade", confirm.clone()).unwrap_err().contains(&format!("{}/proposals/", server.url)));
    let approve = &messengers.buttons(&text(&confirm["proposal_id"])).await[0];
    assert!(messengers.press(STRANGER, approve).await.contains("linked owner"));
    assert!(messengers.press(BOB, approve).await.starts_with("PROPOSAL_NOT_FOUND"));
    assert_eq!(orders().await, 0);
    assert!(messengers.press(OWNER, approve).await.starts_with("Approved"));
    assert!(messengers.press(OWNER, approve).await.starts_with("PROPOSAL_ALREADY_CONSUMED"));
    messengers.message_with("Filled: SIM iron condor").await;

    let late = Client::start(sandbox, "--proposal-ttl 1ms").propose_entry();
    let approve_late = format!("a:{}", text(&late["proposal_id"]));
    assert!(messengers.press(OWNER, &approve_late).await.starts_with("PROPOSAL_EXPIRED"));
    assert_eq!((orders().await, messengers.messages(BOB).len()), (1, 1));

    messengers.reply_with(STRANGER, "/halt", "not linked").await;
    assert_eq!(server.get(admin, "/v1/halts").await["accounts"], json!({}));
    assert!(messengers.reply_with(OWNER, "/status", "Running").await.contains("puts"));
    assert!(!messengers.reply_with(BOB, "/status", "Running").await.contains("puts"));
    messengers.reply_with(OWNER, "/halt", "Your accounts are halted").await;
    assert_eq!(server.get(admin, "/v1/halts").await["accounts"]["paper"], "by admin on Telegram");
    let condors = async || server.get(admin, "/v1/positions").await["condors"].as_array().unwrap().len();
    messengers.reply_with(OWNER, "/flatten", "/flatten all").await;
    assert_eq!(condors().await, 1);
    messengers.reply_with(OWNER, "/flatten ALL", "nothing of ours is open").await;
    assert_eq!(condors().await, 0);
    sandbox.run_with_input("user password admin", "another password").ok();
    messengers.reply_with(OWNER, "/status", "not linked").await;
    messengers.assert_nothing_was_malformed();
}

#[tokio::test]
async fn a_proposal_loses_its_buttons_however_it_ends_and_across_a_restart() {
    let Linked { messengers, server, admin, sandbox, .. } = linked().await;
    let mut client = Client::start(&sandbox, "--proposal-ttl 1h");
    let [pressed, on_the_page, withdrawn] = [(); 3].map(|()| text(&client.propose_entry()["proposal_id"]));
    for id in [&pressed, &on_the_page, &withdrawn] {
        assert_eq!(messengers.buttons(id).await.len(), 2);
    }
    assert_eq!(messengers.press(OWNER, &format!("r:{pressed}")).await, "Rejected.");
    until("its buttons are gone", async || messengers.buttons(&pressed).await.is_empty()).await;
    assert_eq!(messengers.buttons(&on_the_page).await.len(), 2);

    server.stop().await;
    client.call("trade", json!({"action": "cancel", "proposal_id": withdrawn}));
    let server = Server::start(&sandbox, "");
    server.post_form(&admin, &format!("/proposals/{on_the_page}"), "answer=reject").await;
    for (id, status) in [(&pressed, "rejected"), (&on_the_page, "rejected"), (&withdrawn, "withdrawn")] {
        until("its buttons are gone", async || messengers.buttons(id).await.is_empty()).await;
        assert!(server.page(&admin, &format!("/proposals/{id}")).await.text.contains(&format!(">{status}<")));
    }
    messengers.assert_nothing_was_malformed();
}

#[tokio::test]
async fn a_link_code_ends_with_its_link_and_takes_no_chat_from_another_user() {
    let Linked { messengers, server, admin, bob, .. } = &linked().await;
    assert!(server.page(admin, "/accounts").await.text.contains(&format!("href=\"https://t.me/{BOT_NAME}\"")));
    let offer = server.post_form(bob, "/telegram", "action=link").await.text;
    assert!(offer.contains(&format!("https://t.me/{BOT_NAME}?start=lw_")));

    let unused = Messengers::link_command(server, bob).await;
    server.post_form(bob, "/telegram", "action=unlink").await;
    messengers.reply_with(STRANGER, &unused, "has been used or has expired").await;

    let bobs = Messengers::link_command(server, bob).await;
    messengers.reply_with(OWNER, &bobs, "another user").await;
    assert!(messengers.reply_with(OWNER, "/status", "Running").await.contains("paper"));
    messengers.reply_with(BOB, &bobs, "is linked to bob").await;
}

#[tokio::test]
async fn a_blocked_bot_is_its_own_users_matter_and_holds_up_nobody() {
    let Linked { messengers, server, admin, bob, .. } = &linked().await;
    let is_told = async |user: &str, path: &str| server.page(user, path).await.text.contains("blocked by the user");
    messengers.telegram.chats().block(BOB);
    for reason in ["first", "second"] {
        server.ok(admin, "PUT /v1/service/halt", json!({"reason": reason})).await;
    }
    messengers.message_with("second").await;
    until("Bob is told", async || is_told(bob, "/").await && is_told(bob, "/accounts").await).await;
    assert!(!is_told(admin, "/").await && !is_told(admin, "/accounts").await);
    let status = server.get(admin, "/v1/status").await;
    assert_eq!([&status["health"], &status["attention"]], [&json!("ok"), &json!([])]);

    messengers.reply_with(BOB, "/status", "Running").await;
    until("the notice ends with its cause", async || !is_told(bob, "/").await).await;
}

#[tokio::test]
async fn a_reply_that_flood_control_holds_back_holds_up_no_halt() {
    let Linked { messengers, server, admin, .. } = &linked().await;
    messengers.telegram.chats().flood_for(Duration::from_secs(3_600));
    messengers.telegram.chats().say(OWNER, "/status");
    messengers.telegram.chats().say(OWNER, "/halt");
    let is_halted = async || server.get(admin, "/v1/halts").await["accounts"]["paper"].is_string();
    until("the halt does not wait for the reply before it", is_halted).await;
    assert_eq!(messengers.messages(OWNER).len(), 1);
    assert!(messengers.telegram.chats().refusals.iter().any(|refusal| refusal.retry_after > Some(3_000)));
}

#[tokio::test]
async fn a_burst_of_commands_is_answered_in_full_within_telegrams_pace() {
    let Linked { messengers, server, admin, .. } = &linked().await;
    messengers.telegram.chats().flood_for(Duration::from_secs(3));
    server.ok(admin, "PUT /v1/halts/paper", json!({"reason": "<b>&".repeat(40)})).await;
    for _ in 0..6 {
        messengers.telegram.chats().say(OWNER, "/status");
    }
    let count = |part: &str| messengers.messages(OWNER).iter().filter(|message| message.contains(part)).count();
    until("all is delivered", async || [count("Running"), count("paper is halted")] == [6, 1]).await;
    messengers.assert_nothing_was_malformed();
}

#[tokio::test]
async fn what_is_said_of_halts_is_true() {
    let Linked { messengers, server, admin, .. } = &linked().await;
    for command in ["/halt", "/flatten all"] {
        messengers.reply_with(BOB, command, "You have no account").await;
    }
    server.ok(admin, "PUT /v1/halts/paper", json!({"reason": "my own"})).await;
    server.ok(admin, "PUT /v1/service/halt", Value::Null).await;
    server.ok(admin, "DELETE /v1/service/halt", Value::Null).await;
    assert!(messengers.message_with("halt is lifted").await.contains("Still halted: <code>paper: my own"));
    let to_bob = async || messengers.messages(BOB).into_iter().find(|message| message.contains("lifted"));
    assert_eq!(super::eventually("Bob is told", to_bob).await, "<b>The service's halt is lifted</b>");
}

#[tokio::test]
async fn an_activated_poi_is_told_once_and_only_to_those_who_asked() {
    let Linked { messengers, server, admin, sandbox, .. } = &linked().await;
    server.post_form(admin, "/telegram", "action=poi_alerts_on").await;

    // The market's worker is played here, since a real one would take hours of candles to reach a zone.
    let market = Market {
        venue: Venue::Bybit,
        symbol: "SIMUSDT".parse().unwrap(),
        timeframe: Timeframe::M15,
        tick: "0.01".parse().unwrap(),
        costs: Default::default(),
        funding: Default::default(),
    };
    let mut feed = Feed::new(market.id(), market.timeframe);
    let mut scanner = Scanner::new(market, Default::default(), Default::default());
    let mut candles = lastword_venues::simulated::candles(1, Timeframe::M15, 2_000).into_iter();
    while scanner.waiting_pois().1 == 0 {
        scanner.push(&candles.next().unwrap()).unwrap();
    }
    let mut outlook = scanner.outlook().unwrap();
    let soon = Timestamp::now() + SignedDuration::from_hours(1);
    let steps = outlook.pois.iter_mut().flat_map(|live| &mut live.poi.history);
    steps.filter(|step| step.state == PoiState::Activated).for_each(|step| step.at = soon);

    let store = Store::open_existing(&Location::File(sandbox.path("home/lastword.db"))).await.unwrap();
    for (closed_at, reason) in [(soon, "first"), (soon + Timeframe::M15.duration(), "second")] {
        outlook.closed_at = closed_at;
        feed.last_close = Some(closed_at);
        publish_replayed_market(&store, outlook.clone()).await.unwrap();
        store.put_reading(&feed.market.to_string(), &feed).await.unwrap();
        messengers.message_with("POI activated: SIMUSDT").await;
        server.ok(admin, "PUT /v1/service/halt", json!({"reason": reason})).await;
        messengers.message_with(reason).await;
    }
    let told = |chat| messengers.messages(chat).iter().filter(|message| message.contains("POI activated")).count();
    assert_eq!([told(OWNER), told(BOB)], [1, 0]);
    messengers.assert_nothing_was_malformed();
}

#[tokio::test]
async fn messages_that_are_still_queued_at_a_restart_are_sent_after_it() {
    let Linked { messengers, server, admin, sandbox, .. } = linked().await;

    // A chat gets one message a second, so most of these are still queued when the first arrives.
    for number in 1..=5 {
        server.ok(&admin, "PUT /v1/halts/paper", json!({"reason": format!("reason {number}")})).await;
    }
    messengers.message_with("reason 2").await;
    server.stop().await;
    let server = Server::start(&sandbox, "");
    server.ok(&admin, "PUT /v1/halts/paper", json!({"reason": "reason 6"})).await;
    messengers.message_with("reason 6").await;

    let messages = messengers.messages(OWNER);
    let times_sent = |number: u32| messages.iter().filter(|text| text.contains(&format!("reason {number}"))).count();
    assert_eq!(times_sent(1), 1, "{messages:?}");
    assert!((2..=5).all(|number| times_sent(number) > 0), "{messages:?}");
}
