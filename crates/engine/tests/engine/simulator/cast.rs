//! What every seed draws on: setups, models that are honest, lying or silent, and an option chain.

use std::{sync::Arc, time::Duration};

use lastword_agents::{Agent, AgentSettings};
use lastword_engine::perps::Agents;
use lastword_market::{
    Candle,
    setup::{FrozenContext, Scanner},
};
use lastword_options::{Candidate, Chain};
use lastword_venues::simulated;
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::{Storm, nodes::template};
use crate::{condor_harness::Condors, harness::market, provider::*};

const MODELS: [&str; 9] = ["defends", "defends", "reduces", "reduces", "exits", "exits", "lies", "babbles", "fails"];

pub struct Cast {
    /// Each with a scanner that is one candle short of it, and that candle.
    pub setups: Vec<(Scanner, Candle, FrozenContext)>,
    pub chain: Arc<Chain>,
    pub condor: Candidate,
    pub database: Vec<u8>,
    models: [Agent; MODELS.len()],
    silent: Agent,
    _provider: Provider,
}

impl Cast {
    pub async fn new() -> Cast {
        let provider = Provider::start(Wire::OpenAi, answer).await;
        let model = |name: &str, deadline| {
            with_key(AgentSettings {
                agent: format!("openai::{name}").parse().unwrap(),
                ..settings(Wire::OpenAi, &provider.url(), deadline)
            })
        };
        let (mut setups, mut scanner) =
            (Vec::new(), Scanner::new(market("SIM"), Default::default(), Default::default()));
        let (candles, mut behind, mut given) =
            (simulated::candles(3, scanner.market().timeframe, 6_000), scanner.clone(), 0);
        for (at, candle) in candles.iter().enumerate() {
            if let Some(setup) = scanner
                .push(candle)
                .unwrap()
                .filter(|setup| setup.context.score.total >= 50 && setup.context.baseline_clears_floor)
            {
                candles[given..at].iter().for_each(|earlier| drop(behind.push(earlier)));
                given = at;
                setups.push((behind.clone(), *candle, setup.context));
            }
        }
        let condors = Condors::new().await;
        let chain = condors.broker.chain.lock().unwrap().clone();
        Cast {
            setups,
            chain,
            condor: condors.best().await,
            database: template().await,
            models: MODELS.map(|name| model(name, 120)),
            silent: model("is-silent", 1),
            _provider: provider,
        }
    }

    pub fn agents(&self, storm: &Storm) -> Agents {
        // Silence is rare, because it takes a real second.
        let model = || if storm.roll(0..200) == 0 { self.silent.clone() } else { storm.pick(&self.models).clone() };
        Agents { planner: model(), sentinel: model(), ..Agents::default() }
    }
}

fn answer(asked: &Asked) -> Say {
    let (model, levels) = (asked.0["model"].as_str().unwrap(), asked.levels());
    let number = |value: &Value| value.as_str().unwrap().parse::<f64>().unwrap();
    let told = |level: &Value| {
        let mut level = level.clone();
        if model == "lies" {
            level["price"] = json!(format!("{:.2}", number(&level["price"]) + 0.07));
        }
        level
    };
    match model {
        "is-silent" => Say::After(Duration::from_secs(5), Say::Text(String::new()).into()),
        "fails" => Say::Http(ResponseTemplate::new(400)),
        "babbles" => Say::Text("Sell it all.".into()),
        _ if asked.turn() == 1 => {
            Say::Call("get_swings", json!({"side": if asked.is_planner() { "target" } else { "stop" }, "limit": 8}))
        }
        _ if levels.is_empty() => Say::Text("There are no levels.".into()),
        _ if asked.is_planner() => {
            submit(aimed_at(&asked.context(), &told(&levels[levels.len() - 1]), &levels[..levels.len().min(3) - 1]))
        }
        "reduces" => assess("REDUCE", Value::Null, json!(50)),
        "exits" => assess("EXIT", Value::Null, Value::Null),
        _ => assess("DEFEND", cited(&told(&levels[0])), Value::Null),
    }
}
