//! What a request is for, told from its bytes.

use lastword_fakes::Request;
use lastword_gate::{ids::OrderId, names::Venue};

#[derive(Debug, Clone, PartialEq)]
pub enum Purpose {
    /// Each of these three has its client id.
    Entry(OrderId),
    Close(OrderId),
    CondorTicket(String),
    Cancel,
    OtherWrite,
    LookUp(String),
    Fills,
    /// At Bybit this shows the stop too.
    Position,
    /// The empty page that ends Bybit's reply about a position.
    RestOfPosition,
    Stops,
    OtherRead,
}

pub fn purpose_of(venue: Venue, request: &Request) -> Purpose {
    if request.is_write() { purpose_of_write(request) } else { purpose_of_read(venue, request) }
}

fn purpose_of_write(request: &Request) -> Purpose {
    let body = request.json();
    let client_id = ["orderLinkId", "clOrdId", "client_order_id"].iter().find_map(|name| body[name].as_str());
    let is_market = ["orderType", "ordType", "type"]
        .iter()
        .any(|name| body[name].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("market")));
    match (request.path.as_str(), client_id) {
        ("/v5/order/cancel" | "/api/v5/trade/cancel-order", _) => Purpose::Cancel,
        _ if request.method == "DELETE" => Purpose::Cancel,
        ("/v5/order/create" | "/api/v5/trade/order" | "/v2/orders", Some(id)) => match body["order_class"].as_str() {
            _ if is_market => Purpose::Close(OrderId::new(id)),
            Some("oco") => Purpose::OtherWrite,
            _ if body["time_in_force"] == "day" => Purpose::CondorTicket(id.into()),
            _ => Purpose::Entry(OrderId::new(id)),
        },
        _ => Purpose::OtherWrite,
    }
}

fn purpose_of_read(venue: Venue, request: &Request) -> Purpose {
    let mut params = request.params();
    if let Some(id) = ["orderLinkId", "clOrdId", "client_order_id"].iter().find_map(|name| params.remove(*name)) {
        return Purpose::LookUp(id);
    }
    let has = |name: &str| params.contains_key(name);
    match (venue, request.path.rsplit('/').next().unwrap()) {
        _ if request.path.ends_with("execution/list") || request.path.ends_with("fills-history") => Purpose::Fills,
        (Venue::Bybit, "list") if has("symbol") && has("cursor") => Purpose::RestOfPosition,
        (Venue::Bybit, "list") if has("symbol") => Purpose::Position,
        (Venue::Okx, "positions") if has("instId") => Purpose::Position,
        (Venue::Alpaca, "positions") => Purpose::Position,
        (Venue::Okx, "orders-algo-pending") => Purpose::Stops,
        (Venue::Alpaca, "orders") if has("symbols") => Purpose::Stops,
        _ => Purpose::OtherRead,
    }
}
