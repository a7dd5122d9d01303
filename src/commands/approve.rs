use anyhow::{Context, Result, bail};
use lastword_engine::{proposals::summary, service::Service, users::Users};
use lastword_gate::{
    ids::ProposalId,
    names::Venue,
    proposal::{Approver, ProposalStatus},
};
use lastword_store::{Account, Payload};

use super::password;
use crate::{
    home, render,
    views::{ProposalList, ProposalView},
};

const LISTED: u32 = 100;

#[derive(clap::Args)]
#[command(after_help = "Approving asks for the owner's password, or takes a personal token from LASTWORD_TOKEN.")]
pub struct Args {
    /// A proposal's id, or enough of its start. Leave it out to list the pending proposals
    id: Option<String>,
    /// Say no instead
    #[arg(long, requires = "id", conflicts_with = "reprice")]
    reject: bool,
    /// Propose a condor trade again at the present price, instead of approving it
    #[arg(long, requires = "id")]
    reprice: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let settings = home::settings(None)?;
    let proposals = home::with_live(async |store| {
        let (service, accounts) = (home::service(store, settings), store.accounts().await?);
        let Some(typed) = &args.id else {
            return Ok(ProposalList::of(&service, &accounts, Some(ProposalStatus::Pending), LISTED).await?);
        };
        let id = whole_id(&service, &accounts, typed.trim()).await?;
        let answered = match (args.reject, args.reprice) {
            (true, _) => service.reject(&accounts, &id).await?,
            (_, true) => service.reprice(&accounts, &id).await?,
            _ => approve(&service, &accounts, &id).await?,
        };
        let (_, account) = service.proposal(&accounts, &id).await?;
        Ok(ProposalList { proposals: vec![ProposalView::of(&service, &answered, account)] })
    });
    let proposals = proposals.await?;
    Ok(render::report(args.json, &proposals, |out| render::proposals(out, &proposals.proposals))?)
}

async fn whole_id(service: &Service, accounts: &[Account], start: &str) -> Result<ProposalId> {
    let mut latest = ProposalList::of(service, accounts, None, LISTED).await?.proposals;
    latest.retain(|proposal| proposal.id.starts_with(start));
    match &latest[..] {
        [only] => Ok(ProposalId::new(&only.id)),
        _ if service.store.any_proposal(&ProposalId::new(start)).await?.is_some() => Ok(ProposalId::new(start)),
        [] => bail!("PROPOSAL_NOT_FOUND: no proposal has that id; `lastword approve` lists the pending ones"),
        _ => bail!("several proposals have an id that starts so; give more of it"),
    }
}

async fn approve(service: &Service, accounts: &[Account], id: &ProposalId) -> Result<lastword_store::Proposal> {
    let (proposal, account) = service.proposal(accounts, id).await?;
    eprintln!("{}", render::printable(&summary(&proposal, &account.settings.connection)));
    if matches!(proposal.payload, Payload::Condor(_))
        && service.status_of(&proposal, account) == ProposalStatus::Expired
    {
        bail!(
            "PROPOSAL_EXPIRED: it is too late; `lastword approve {id} --reprice` proposes it again at the present price"
        );
    }
    require_owner(service, account).await?;
    service.stand_in(std::slice::from_ref(account)).await?;
    let confirmed = service.confirm(accounts, id, Approver::Owner).await;
    service.step_down().await?;
    if confirmed.is_ok()
        && matches!(proposal.payload, Payload::Condor(_))
        && account.settings.connection.venue() != Venue::Paper
    {
        service.options_desk(account)?.see_orders_out().await;
    }
    Ok(confirmed?)
}

async fn require_owner(service: &Service, account: &Account) -> Result<()> {
    let owner = account
        .owner
        .as_ref()
        .context("approving needs a person, and there is no user yet; run `lastword user add NAME`")?;
    let users = Users { store: &service.store, now: service.now() };
    let Some(token) = home::variable("LASTWORD_TOKEN").filter(|token| !token.is_empty()) else {
        return Ok(users
            .check_password(owner.as_str(), &password(&format!("Password for {owner}: "))?)
            .await
            .map(drop)?);
    };
    match users.authenticate(&token).await? {
        Some(caller) if !caller.is_person() => bail!("LASTWORD_TOKEN is an agent's token, which can never approve"),
        Some(caller) if caller.user.name == *owner => Ok(()),
        _ => bail!("LASTWORD_TOKEN is not a valid token of {owner}, who owns account {}", account.id),
    }
}
