//! How things stand, from the database alone: it asks no venue, so it answers even when they do not.

use jiff::Timestamp;
use lastword_gate::{ids::AccountId, run::Role};
use lastword_store::{Account, DataKind, Spend, StoreError};

use super::{AccountStatus, CurrentMode, ModeSource, Service, nodes::Survey};
use crate::{
    health::Health,
    readings::{Feed, LastModelRun, title},
};

/// The whole service as one user may see it. Every door's status is made from this.
pub struct Status {
    pub data: DataKind,
    pub now: Timestamp,
    pub health: Health,
    pub mode: CurrentMode,
    /// The reason, if every account is halted.
    pub halt: Option<String>,
    pub feeds: Vec<Feed>,
    pub spend_today: Vec<(Role, Spend)>,
    pub accounts: Vec<AccountStatus>,
    /// What is wrong with the service: its health's faults, and those of its settings and models.
    pub faults: Vec<String>,
    /// What needs a look in an account.
    pub notes: Vec<String>,
    /// Empty if an entry has filled today.
    pub why_nothing_traded: Vec<String>,
}

impl Status {
    /// Everything that needs a look: the service's faults, and then the accounts' notes.
    pub fn attention(&self) -> Vec<String> {
        [&self.faults[..], &self.notes].concat()
    }
}

impl Service {
    /// How the service and these accounts stand. Of any other account, it says nothing.
    pub async fn status(&self, accounts: Vec<Account>) -> Result<Status, StoreError> {
        let survey = self.survey().await?;
        let feeds = self.feeds_of(&survey).await?;
        let Survey { mut health, watched } = survey;
        let now = self.now();
        let is_visible = |id| accounts.iter().any(|own| own.id == id);
        health.workers.retain(|worker| worker.account.clone().is_none_or(is_visible));
        let mut status = Status {
            data: self.store.purpose(),
            now,
            health,
            mode: self.mode().await,
            halt: self.store.service_halt().await?,
            feeds,
            spend_today: Vec::new(),
            accounts: Vec::new(),
            faults: Vec::new(),
            notes: Vec::new(),
            why_nothing_traded: Vec::new(),
        };
        for role in Role::ALL {
            status.spend_today.push((role, self.store.spend(role, now).await?));
        }
        for account in accounts {
            status.accounts.push(self.account_status(account).await?);
        }
        if self.is_live() {
            status.faults = self.faults(&status);
            status.faults.extend(self.model_faults(&status).await?);
            status.faults.extend(self.rivals_out_of_budget().await?);
            status.notes = status.accounts.iter().flat_map(|account| account.notes(&status, &watched)).collect();
            status.why_nothing_traded = self.why_nothing_traded(&status, &watched).await?;
        }
        Ok(status)
    }

    /// The feeds that a page should show: those that some node watches, or with no node running, all that were.
    pub async fn watched_feeds(&self) -> Result<Vec<Feed>, StoreError> {
        self.feeds_of(&self.survey().await?).await
    }

    /// A sentence for each reason for which what the database holds may no longer be true of the world.
    pub async fn staleness(&self) -> Result<Vec<String>, StoreError> {
        if !self.is_live() {
            return Ok(Vec::new());
        }
        let survey = self.survey().await?;
        let mut reasons = survey.health.faults_of_the_service();
        let mut unread = survey.health.unread_markets();
        let feeds = self.feeds_of(&survey).await?;
        unread.extend(feeds.iter().filter(|feed| feed.is_stale(self.now())).map(|feed| &feed.market));
        for market in unread {
            let last_close = feeds.iter().find(|feed| feed.market == *market).and_then(|feed| feed.last_close);
            reasons.push(match last_close {
                Some(at) => {
                    format!("{market} is not being read. Its last candle closed at {}.", at.strftime("%F %R UTC"))
                }
                None => format!("{market} is not being read, and has given no candle yet."),
            });
        }
        Ok(reasons)
    }

    async fn feeds_of(&self, survey: &Survey) -> Result<Vec<Feed>, StoreError> {
        let mut feeds = self.store.readings::<Feed>().await?;
        if survey.health.nodes() > 0 {
            feeds.retain(|feed| survey.watched.contains(&feed.market));
        }
        Ok(feeds)
    }

    /// The failure of each role's last run, unless the settings have since named another model.
    async fn model_faults(&self, status: &Status) -> Result<Vec<String>, StoreError> {
        let mut runs = self.store.readings::<LastModelRun>().await?;
        runs.retain(|run| {
            let mut players = self.settings.planners.iter().chain([self.settings.agent(run.role)]);
            players.any(|player| player.name == run.rival && player.agent.to_string() == run.agent)
        });
        let mut faults = Vec::new();
        for run in runs.iter().filter(|run| run.failure.is_some()) {
            let signal = self.store.signal(&run.evaluation_id).await?;
            let is_own = |account: &AccountId| status.accounts.iter().any(|own| own.account.id == *account);
            match signal {
                // The provider's words can quote what it was sent.
                Some(signal) if !is_own(&signal.account) => {
                    faults.push(format!("The {}'s last run failed.", title(run.role, run.rival.as_ref())))
                }
                _ => faults.extend(run.fault()),
            }
        }
        Ok(faults)
    }

    async fn rivals_out_of_budget(&self) -> Result<Vec<String>, StoreError> {
        let mut faults = Vec::new();
        for rival in self.settings.planners.iter().filter(|rival| rival.agent.is_model()) {
            let Some(name) = &rival.name else { continue };
            let spend = self.store.rival_spend(name, self.now()).await?;
            if let Some(why) = rival.spent_budget(spend.tokens, spend.cost_usd) {
                faults.push(format!("The {} is unavailable: {why}.", title(Role::Planner, Some(name))));
            }
        }
        Ok(faults)
    }

    fn faults(&self, status: &Status) -> Vec<String> {
        let mut items = status.health.faults();
        if status.mode.source == ModeSource::Fallback {
            items.push("The stored planner mode cannot be read, so it counts as deterministic. Set it again.".into());
        }
        items.extend(status.feeds.iter().flat_map(|feed| feed.recent_gaps(status.now)));
        for (role, spend) in &status.spend_today {
            let settings = self.settings.agent(*role);
            if settings.agent.is_model()
                && let Some(why) = settings.spent_budget(spend.tokens, spend.cost_usd)
            {
                items.push(format!("The {} is unavailable: {why}.", role.title()));
            }
        }
        items
    }
}
