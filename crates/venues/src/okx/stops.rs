//! Stops are orders of their own here. They appear only after a complete fill, and can outlive their position.

use lastword_gate::{
    order::EntryOrder,
    units::{Price, Qty},
};
use serde_json::{Value, json};

use super::{
    Okx,
    market::{SWAP, instrument_id},
    trading::side_name,
};
use crate::{VenueError, http::Fields};

/// Marks a stop as ours, whichever entry it was for.
const OURS: &str = "lws";

pub(super) struct Stop {
    algo_id: String,
    /// Set if it is this entry's, is live, and is for the quantity asked about.
    pub price: Option<Price>,
    trigger_type: String,
}

/// The attached stop and any that we place share this id, so the venue refuses a second while the first is live.
pub(super) fn stop_id(order: &EntryOrder) -> String {
    OURS.chars().chain(order.id.as_str().chars()).take(32).collect()
}

pub(super) fn levels(order: &EntryOrder) -> Value {
    json!({
        "slTriggerPx": order.bracket.stop_loss, "slOrdPx": "-1", "slTriggerPxType": "mark",
        "tpTriggerPx": order.bracket.take_profit, "tpOrdPx": "-1", "tpTriggerPxType": "last",
    })
}

impl Okx {
    /// Our stops in the symbol, with one that protects `qty` first.
    pub(super) async fn stops(&self, order: &EntryOrder, qty: Qty) -> Result<Vec<Stop>, VenueError> {
        let id = instrument_id(&order.symbol);
        let size = self.contract_size(&id).await?;
        let rows = self
            .get_all(
                "/api/v5/trade/orders-algo-pending",
                &[("ordType", "conditional,oco"), SWAP, ("instId", &id)],
                "algoId",
            )
            .await?;
        let stop = |row: &Value| {
            // One that is larger than the position would be rejected when it fired, or would open another.
            let covers = row.text("closeFraction") == "1" || size.coins(row.required("sz")?) == qty;
            let is_this = [row.text("algoClOrdId"), row.text("state"), row.text("side")]
                == [&stop_id(order), "live", side_name(order.bracket.side.opposite())];
            let price = row.unless_zero("slTriggerPx")?.filter(|_| covers && is_this);
            Ok(Stop {
                algo_id: row.required("algoId")?,
                price,
                trigger_type: row.maybe("slTriggerPxType")?.unwrap_or("mark".into()),
            })
        };
        let ours = rows.iter().filter(|row| row.text("instId") == id && row.text("algoClOrdId").starts_with(OURS));
        let mut stops = ours.map(stop).collect::<Result<Vec<_>, VenueError>>()?;
        stops.sort_by_key(|stop| stop.price.is_none());
        Ok(stops)
    }

    pub(super) async fn cancel_stops(&self, order: &EntryOrder, stops: &[Stop]) -> Result<(), VenueError> {
        for batch in stops.chunks(10) {
            let items =
                batch.iter().map(|stop| json!({"instId": instrument_id(&order.symbol), "algoId": stop.algo_id}));
            self.post("/api/v5/trade/cancel-algos", items.collect()).await?;
        }
        Ok(())
    }

    pub(super) async fn set_stop(&self, order: &EntryOrder) -> Result<(), VenueError> {
        let (id, stops) = (instrument_id(&order.symbol), self.stops(order, order.qty).await?);
        if let Some(stop) = stops.first().filter(|stop| stop.price.is_some()) {
            let amendment = json!({
                "instId": id, "algoId": stop.algo_id, "newSlTriggerPx": order.bracket.stop_loss, "newSlOrdPx": "-1",
                "newSlTriggerPxType": stop.trigger_type,
            });
            return self.post("/api/v5/trade/amend-algos", amendment).await;
        }
        self.cancel_stops(order, &stops).await?;
        let mut body = levels(order);
        // `conditional` would silently drop the target.
        let own = [
            ("instId", json!(id)),
            ("tdMode", json!("cross")),
            ("ordType", json!("oco")),
            ("algoClOrdId", json!(stop_id(order))),
        ];
        let sz = self.contract_size(&id).await?.contracts(order.qty);
        let closing = [
            ("side", json!(side_name(order.bracket.side.opposite()))),
            ("sz", json!(sz)),
            ("reduceOnly", json!(true)),
            ("cxlOnClosePos", json!(true)),
        ];
        own.into_iter().chain(closing).for_each(|(name, value)| body[name] = value);
        self.post("/api/v5/trade/order-algo", body).await
    }
}
