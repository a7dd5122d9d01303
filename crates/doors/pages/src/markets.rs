//! The watched markets, and one of them as it stands: its chart, its levels, and what the viewer has in it.

use lastword_engine::{
    readings::Feed,
    records::Account,
    views::{ShownMarket, ShownOrder},
};
use lastword_gate::{account::Quote, ids::MarketId, names::Side};
use lastword_http::Problem;
use lastword_market::{
    Timeframe,
    setup::{LivePoi, NamedLevel, Outlook, PoiState},
};
use lastword_views::{
    numbers::{PriceFormat, percent_away},
    words::{age, words},
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    holdings::positions_table,
    market_chart::{chart, level_name, nearest_levels},
    page::{Asking, Page, Shown},
    parts::*,
    signals,
};

#[derive(Deserialize)]
pub struct Chosen {
    market: Option<String>,
    timeframe: Option<String>,
}

pub fn market_link(market: &MarketId) -> Markup {
    html! { a href=(path_of(market)) { (market) } }
}

fn path_of(market: &MarketId) -> String {
    format!("/markets?market={}", encoded(&market.to_string()))
}

pub async fn show(Asking(page, chosen): Asking<Chosen>) -> Shown {
    let mut feeds = page.service().watched_feeds().await?;
    feeds.sort_by_key(|feed| !feed.is_traded);
    let is_chosen =
        |feed: &&Feed| chosen.market.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(&feed.market.to_string()));
    let feed = feeds.iter().find(is_chosen);
    let market = match feed {
        Some(feed) => page.service().shown_market(&feed.market).await?,
        None => None,
    };
    let content = html! {
        (heading("Markets", "Levels are as of the last closed candle. Times are UTC."))
        div.markets #markets data-live hidden[feeds.is_empty()] {
            @for each in &feeds { (tile(&page, each, Some(each) == feed)) }
        }
        @match feed.zip(market.as_ref()) {
            Some((feed, market)) => (one_market(&page, feed, market, &chosen).await?),
            None => section.card #waiting data-live data-reloads { (empty(why_none(&page, &feeds, feed.is_some()))) },
        }
    };
    page.show("Markets", content)
}

fn why_none(page: &Page, feeds: &[Feed], is_listed: bool) -> Markup {
    prose(if is_listed && !page.service().is_live() {
        "This replay kept no levels. Run it again to see them."
    } else if is_listed || (feeds.is_empty() && !page.service().settings.markets.is_empty()) {
        "Its history is being read. The chart comes as soon as that is done."
    } else if feeds.is_empty() {
        "No market is watched. Start the service as `lastword serve --market bybit:ETHUSDT`, which needs no key."
    } else {
        "That market is not watched. Choose one of those above."
    })
}

fn tile(page: &Page, feed: &Feed, is_chosen: bool) -> Markup {
    let (unreached, activated) = feed.waiting;
    html! {
        a.card href=(path_of(&feed.market)) aria-current=[is_chosen.then_some("true")] {
            span { strong { (feed.market.symbol) } " " span.muted { (feed.market.venue) } }
            span.detail {
                "bias " (bias(feed.daily_bias))
                @if feed.is_traded { " · POIs: " (unreached + activated) } @else { " · not traded" }
                @if feed.is_traded && activated > 0 { " " (badge(Tone::Warn, format!("{activated} activated"))) }
                @if page.service().is_live() && feed.is_stale(page.service().now()) { " " (badge(Tone::Bad, "stale")) }
            }
        }
    }
}

async fn one_market(page: &Page, feed: &Feed, market: &ShownMarket, chosen: &Chosen) -> Result<Markup, Problem> {
    let outlook = &market.outlook;
    let asked_for = chosen.timeframe.as_ref().and_then(|text| text.to_lowercase().parse().ok());
    let timeframe = asked_for.filter(|timeframe| outlook.bars.contains_key(timeframe)).unwrap_or(outlook.timeframe);
    let orders = own_orders(page, &outlook.market).await?;
    let own = positions_table(page, orders.iter().map(|(account, order)| (*account, order)));
    Ok(html! {
        section.card {
            div.row.spread {
                h2.summary { (outlook.market.symbol) " " span.muted { (outlook.market.venue) } }
                (timeframe_switch(outlook, timeframe))
            }
            div #state data-live { (state(page, market)) }
            (chart(market, timeframe, orders.iter().map(|(_, order)| &order.live)))
        }
        (live_card_if(!orders.is_empty(), "positions", "Your positions and entries", own))
        @if page.app.may_change && page.service().is_live() && feed.is_traded {
            (card("Send a signal", signals::for_market(page, &outlook.market).await?))
        }
        div.halves {
            (live_card("pois", "Points of interest", pois(market)))
            div.compact { (live_card("levels", "The nearest unswept levels", levels(market, timeframe))) }
        }
    })
}

async fn own_orders<'a>(page: &'a Page, market: &MarketId) -> Result<Vec<(&'a Account, ShownOrder)>, Problem> {
    let mut own = Vec::new();
    for account in &page.accounts {
        let orders = page.service().orders_in_play(account).await?.into_iter();
        own.extend(orders.filter(|order| order.live.origin.market == *market).map(|order| (account, order)));
    }
    Ok(own)
}

fn timeframe_switch(outlook: &Outlook, shown: Timeframe) -> Markup {
    html! {
        div.segments {
            @for timeframe in outlook.bars.keys() {
                a.button.primary[*timeframe == shown] href={ (path_of(&outlook.market)) "&timeframe=" (timeframe) } { (timeframe) }
            }
        }
    }
}

fn state(page: &Page, ShownMarket { outlook, last_price, is_behind }: &ShownMarket) -> Markup {
    let prices = PriceFormat::Places(outlook.tick.precision());
    let Quote { price, at } = *last_price;
    let last = html! {
        (prices.show(price))
        div.detail {
            @if page.service().is_live() { (age(at, page.service().now())) } @else { (when(at)) }
            @if *is_behind { " " (badge(Tone::Bad, "stale")) }
        }
    };
    let previous_day = outlook.previous_day.map(|day| format!("{} – {}", prices.show(day.low), prices.show(day.high)));
    let trends = html! {
        @for (timeframe, trend) in &outlook.state.trends {
            span class=(trend.pick("up", "down")) { (timeframe) (trend.pick(" ▲", " ▼")) } " "
        }
        @if outlook.state.trends.is_empty() { (dash()) }
    };
    let sessions = Vec::from_iter(outlook.state.open_sessions.iter().map(words)).join(", ");
    figures([
        ("Last", last),
        ("Daily bias", bias(outlook.state.daily_bias)),
        ("Trend", trends),
        ("Previous day", maybe(previous_day)),
        ("Session", html! { span.name { @if sessions.is_empty() { "none" } @else { (sessions) } } }),
    ])
}

fn bias(bias: Option<Side>) -> Markup {
    bias.map_or_else(|| text("none"), side)
}

fn pois(ShownMarket { outlook, last_price, .. }: &ShownMarket) -> Markup {
    let prices = PriceFormat::Places(outlook.tick.precision());
    let price = last_price.price;
    let mut pois = Vec::from_iter(&outlook.pois);
    pois.sort_by_key(|poi| poi.distance_from(price));
    let row = |LivePoi { poi, side: backs, state }: &LivePoi| {
        let nearer_edge = price.clamp(poi.bottom, poi.top);
        let state = match state {
            PoiState::Activated => badge(Tone::Warn, "activated"),
            PoiState::PendingActivation => badge(Tone::Info, "approached"),
            _ => badge(Tone::Plain, "not reached"),
        };
        [
            html! { (poi.timeframe) " " (words(poi.level_type)) " " (side(*backs)) },
            state,
            text(format!("{} – {}", prices.show(poi.bottom), prices.show(poi.top))),
            text(if nearer_edge == price { "inside".into() } else { percent_away(nearer_edge, price) }),
        ]
    };
    html! {
        (table(["Zone", "State", ">Prices", ">Distance"], pois.into_iter().map(row), "No zone is waiting for the price."))
        p.muted { "An activated zone has been reached, and gives a setup if a break confirms it." }
    }
}

fn levels(market: &ShownMarket, timeframe: Timeframe) -> Markup {
    let prices = PriceFormat::Places(market.outlook.tick.precision());
    let mut levels = nearest_levels(market, timeframe);
    levels.sort_by_key(|level| std::cmp::Reverse(level.price));
    let row = |level: &NamedLevel| {
        [
            text(level_name(level)),
            text(prices.show(level.price)),
            text(percent_away(level.price, market.last_price.price)),
        ]
    };
    table(["Level", ">Price", ">Distance"], levels.into_iter().map(row), "None has formed yet.")
}
