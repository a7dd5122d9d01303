//! Stops and targets are orders of their own here, called algos. They appear only after a complete fill, and can
//! outlive their position.

use lastword_gate::{
    order::EntryOrder,
    units::{Price, Qty},
};
use serde_json::{Map, Value, json};

use super::{
    Okx,
    market::{SWAP, instrument_id},
    trading::side_name,
};
use crate::{Exits, VenueError, http::Fields};

/// The order price that means "at market".
const AT_MARKET: &str = "-1";
const MAX_CANCELS_PER_REQUEST: usize = 10;

/// One of the two levels that an algo can have.
#[derive(Clone, Copy)]
enum Leg {
    Stop,
    Target,
}

impl Leg {
    const BOTH: [Leg; 2] = [Leg::Stop, Leg::Target];

    /// Begins the client id of an algo of ours, whichever entry it was for. One with both legs has the stop's.
    fn mark(self) -> &'static str {
        match self {
            Leg::Stop => "lws",
            Leg::Target => "lwt",
        }
    }

    fn client_id(self, order: &EntryOrder) -> String {
        self.mark().chars().chain(order.id.as_str().chars()).take(32).collect()
    }

    /// How its fields begin in an order and in an amendment.
    fn prefixes(self) -> (&'static str, &'static str) {
        match self {
            Leg::Stop => ("sl", "newSl"),
            Leg::Target => ("tp", "newTp"),
        }
    }

    fn wanted(self, order: &EntryOrder) -> Level {
        match self {
            Leg::Stop => Level { price: order.bracket.stop_loss, trigger_type: "mark".into() },
            Leg::Target => Level { price: order.bracket.take_profit, trigger_type: "last".into() },
        }
    }

    fn read(self, row: &Value, order: &EntryOrder) -> Result<Option<Level>, VenueError> {
        let (prefix, _) = self.prefixes();
        let trigger_type = row.maybe(&format!("{prefix}TriggerPxType"))?.unwrap_or(self.wanted(order).trigger_type);
        Ok(row.unless_zero(&format!("{prefix}TriggerPx"))?.map(|price| Level { price, trigger_type }))
    }
}

struct Level {
    price: Price,
    trigger_type: String,
}

impl Level {
    fn fields(&self, prefix: &str) -> [(String, Value); 3] {
        [
            (format!("{prefix}TriggerPx"), json!(self.price)),
            (format!("{prefix}OrdPx"), json!(AT_MARKET)),
            (format!("{prefix}TriggerPxType"), json!(self.trigger_type)),
        ]
    }
}

/// An algo of ours. Its levels are set only if it is this entry's, is live, and is for the quantity asked about.
pub(super) struct Algo {
    id: String,
    stop: Option<Level>,
    target: Option<Level>,
}

/// The first algo that has this leg, with the leg's level.
fn holder(algos: &[Algo], leg: Leg) -> Option<(&Algo, &Level)> {
    algos.iter().find_map(|algo| match leg {
        Leg::Stop => Some((algo, algo.stop.as_ref()?)),
        Leg::Target => Some((algo, algo.target.as_ref()?)),
    })
}

/// The attached stop and any that we place share this id, so the venue refuses a second while the first is live.
pub(super) fn stop_id(order: &EntryOrder) -> String {
    Leg::Stop.client_id(order)
}

pub(super) fn levels(order: &EntryOrder) -> Value {
    fields_of(order, &Leg::BOTH).into()
}

fn fields_of(order: &EntryOrder, legs: &[Leg]) -> Map<String, Value> {
    legs.iter().flat_map(|leg| leg.wanted(order).fields(leg.prefixes().0)).collect()
}

impl Okx {
    /// Our algos in the symbol, with a stop that protects `qty` first.
    pub(super) async fn algos(&self, order: &EntryOrder, qty: Qty) -> Result<Vec<Algo>, VenueError> {
        let id = instrument_id(&order.symbol);
        let size = self.contract_size(&id).await?;
        let pairs = [("ordType", "conditional,oco"), SWAP, ("instId", &id)];
        let mut algos = Vec::new();
        for row in self.get_all("/api/v5/trade/orders-algo-pending", &pairs, "algoId").await? {
            let client_id = row.text("algoClOrdId");
            if row.text("instId") != id || !Leg::BOTH.iter().any(|leg| client_id.starts_with(leg.mark())) {
                continue;
            }
            // One that is larger than the position would be rejected when it fired, or would open another.
            let covers = row.text("closeFraction") == "1" || size.coins(row.required("sz")?) == qty;
            let protects = covers
                && Leg::BOTH.iter().any(|leg| client_id == leg.client_id(order))
                && row.text("state") == "live"
                && row.text("side") == side_name(order.bracket.side.opposite());
            algos.push(Algo {
                id: row.required("algoId")?,
                stop: Leg::Stop.read(&row, order)?.filter(|_| protects),
                target: Leg::Target.read(&row, order)?.filter(|_| protects),
            });
        }
        algos.sort_by_key(|algo| algo.stop.is_none());
        Ok(algos)
    }

    /// The levels that protect `qty`.
    pub(super) async fn exits(&self, order: &EntryOrder, qty: Qty) -> Result<Exits, VenueError> {
        let algos = self.algos(order, qty).await?;
        let [stop, target] = Leg::BOTH.map(|leg| holder(&algos, leg).map(|(_, level)| level.price));
        if stop.is_some() {
            // A cancel that fails is repeated by the next read.
            let _ = self.cancel_spares(order, &algos).await;
        }
        Ok(Exits { stop, target })
    }

    pub(super) async fn set_exits(&self, order: &EntryOrder) -> Result<(), VenueError> {
        let algos = self.algos(order, order.qty).await?;
        let Some((algo, stop)) = holder(&algos, Leg::Stop) else {
            self.cancel_algos(order, &algos).await?;
            return self.place_algo(order, &Leg::BOTH).await;
        };
        if order.bracket.side.is_behind(stop.price, order.bracket.stop_loss) {
            self.move_leg(order, Leg::Stop, algo, stop).await?;
        }
        match holder(&algos, Leg::Target) {
            Some((algo, target)) => self.move_leg(order, Leg::Target, algo, target).await,
            // A leg cannot be added to an algo, so the target gets one of its own.
            None => {
                self.cancel_spares(order, &algos).await?;
                self.place_algo(order, &[Leg::Target]).await
            }
        }
    }

    /// If the attached stop came late, beside one that we placed, the two would close too much.
    async fn cancel_spares(&self, order: &EntryOrder, algos: &[Algo]) -> Result<(), VenueError> {
        let in_use = Leg::BOTH.map(|leg| holder(algos, leg).map(|(algo, _)| &algo.id));
        let spares: Vec<_> = algos.iter().filter(|algo| !in_use.contains(&Some(&algo.id))).collect();
        self.cancel_algos(order, spares).await
    }

    pub(super) async fn cancel_algos(
        &self,
        order: &EntryOrder,
        algos: impl IntoIterator<Item = &Algo>,
    ) -> Result<(), VenueError> {
        let id = instrument_id(&order.symbol);
        let items: Vec<_> = algos.into_iter().map(|algo| json!({"instId": id, "algoId": algo.id})).collect();
        for batch in items.chunks(MAX_CANCELS_PER_REQUEST) {
            self.post("/api/v5/trade/cancel-algos", batch.into()).await?;
        }
        Ok(())
    }

    async fn move_leg(&self, order: &EntryOrder, leg: Leg, algo: &Algo, present: &Level) -> Result<(), VenueError> {
        // The trigger's type cannot be changed.
        let wanted = Level { trigger_type: present.trigger_type.clone(), ..leg.wanted(order) };
        if wanted.price == present.price {
            return Ok(());
        }
        let mut body = json!({"instId": instrument_id(&order.symbol), "algoId": algo.id});
        for (name, value) in wanted.fields(leg.prefixes().1) {
            body[name] = value;
        }
        self.post("/api/v5/trade/amend-algos", body).await
    }

    async fn place_algo(&self, order: &EntryOrder, legs: &[Leg]) -> Result<(), VenueError> {
        let id = instrument_id(&order.symbol);
        // `conditional` with both legs would silently drop the target.
        let (kind, client_id) = match legs {
            [only] => ("conditional", only.client_id(order)),
            _ => ("oco", stop_id(order)),
        };
        let mut body = json!({
            "instId": id,
            "tdMode": "cross",
            "ordType": kind,
            "algoClOrdId": client_id,
            "side": side_name(order.bracket.side.opposite()),
            "sz": self.contract_size(&id).await?.contracts(order.qty),
            "reduceOnly": true,
            "cxlOnClosePos": true,
        });
        for (name, value) in fields_of(order, legs) {
            body[name] = value;
        }
        self.post("/api/v5/trade/order-algo", body).await
    }
}
