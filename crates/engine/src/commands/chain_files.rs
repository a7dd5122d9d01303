//! A paper account on saved option chains. It moves on with its files, and never goes back in time.

use std::sync::Arc;

use jiff::ToSpan;
use lastword_files::{file_stamp, follow_chain};
use lastword_gate::{
    account::Limits,
    ids::AccountId,
    proposal::{Refusal, RefusalCode},
};
use lastword_options::SavedChain;
use lastword_store::{Account, Connection};

use crate::{accounts::AccountError, options::OptionsDesk, service::Service};

const DEFAULT_NAME: &str = "paper-chains";
/// A new ticker's file that is further behind the account than this is of another period, and not merely late.
const MOST_DAYS_BEHIND: i32 = 7;

impl Service {
    /// The account that trades these files, which is added if it is not there. It keeps the files of its other tickers.
    /// Its clock starts at the latest quote's time, and runs on from there in every process.
    pub async fn chain_account(&self, name: Option<AccountId>, files: &[SavedChain]) -> Result<Account, AccountError> {
        let id = name.map_or_else(|| DEFAULT_NAME.parse(), Ok)?;
        let mut fresh = Account::paper(id.clone(), Limits::default());
        fresh.settings.connection = Connection::ChainFile(Vec::new());
        self.take_files(&mut fresh, files).map_err(AccountError::Invalid)?;
        self.store.add_account(&fresh).await?;

        let mut locked = self.store.lock_account(&id).await?;
        let taken = self.take_files(&mut locked.account, files);
        taken.map_err(|cause| AccountError::Invalid(format!("account {id}: {cause}; choose another --account")))?;
        Ok(locked.commit_account().await?)
    }

    /// The account as it is once every file of its that has changed is read. By then its positions have been settled,
    /// valued and put to its rules on the new quotes.
    pub async fn with_latest_chains(&self, account: &Account) -> Result<Account, Refusal> {
        if !matches!(account.settings.connection, Connection::ChainFile(_)) {
            return Ok(account.clone());
        }
        let mut account = self.store.account(&account.id).await?;
        let Connection::ChainFile(files) = account.settings.connection.clone() else { return Ok(account) };
        for seen in files.into_iter().filter(|file| file_stamp(&file.path) != file.stamp) {
            let reading = seen.clone();
            let next = tokio::task::spawn_blocking(move || follow_chain(&reading)).await;
            let next = next.map_err(|error| RefusalCode::Unavailable.because(error.to_string(), "Try again."))?;
            let move_on = |account: &mut Account| {
                // Another process may have got there first.
                if let Connection::ChainFile(files) = &mut account.settings.connection
                    && let Some(file) = files.iter_mut().find(|file| **file == seen)
                {
                    account.clock_offset = account.clock_offset.max(next.as_of.duration_since(self.now()));
                    *file = next;
                }
            };
            account = self.store.change_account(&account.id, move_on).await?;
        }
        self.options_desk(&account)?.catch_up().await;
        Ok(account)
    }

    /// The account's options desk, on the latest version of any chain file that it trades.
    pub async fn latest_options_desk(&self, account: &Account) -> Result<Arc<OptionsDesk>, Refusal> {
        Ok(self.options_desk(&self.with_latest_chains(account).await?)?)
    }

    fn take_files(&self, account: &mut Account, files: &[SavedChain]) -> Result<(), String> {
        let Connection::ChainFile(known) = &mut account.settings.connection else {
            return Err("it does not trade saved chains".into());
        };
        let is_new = known.is_empty();
        let latest_day = known.iter().chain(files).map(SavedChain::day).max().unwrap_or_default();
        for (index, file) in files.iter().enumerate() {
            let path = file.path.display();
            if let Some(twin) = files[..index].iter().find(|other| other.ticker == file.ticker) {
                return Err(format!("{} and {path} are both of {}", twin.path.display(), file.ticker));
            }
            match known.iter_mut().find(|known| known.ticker == file.ticker) {
                Some(known) => *known = known.followed_by(file.clone())?,
                None if file.day() < latest_day.saturating_sub(MOST_DAYS_BEHIND.days()) => {
                    return Err(format!(
                        "{path} has quotes of {}, and other tickers have reached {latest_day}",
                        file.day()
                    ));
                }
                None => known.push(file.clone()),
            }
        }
        let offsets = files.iter().map(|file| file.as_of.duration_since(self.now()));
        // The clock never goes back, which would revive expired proposals.
        account.clock_offset = offsets.chain((!is_new).then_some(account.clock_offset)).max().unwrap_or_default();
        Ok(())
    }
}
