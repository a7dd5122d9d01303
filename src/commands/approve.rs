//! `approve`: listing the pending proposals, and answering one as its account's owner.

use anyhow::{Result, bail};
use lastword_engine::{
    proposals::summary,
    records::{Account, Payload, Proposal},
    service::Service,
};
use lastword_gate::{ids::ProposalId, proposal::ProposalStatus};
use lastword_views::{
    json::{ProposalList, ProposalView},
    words::printable,
};

use crate::{home, input::password, render};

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
    let list = home::with_service(home::settings(None)?, async |service| act(service, &args).await).await?;
    Ok(render::report(args.json, &list, |out| render::proposals(out, &list.proposals))?)
}

/// Carries out the command, and returns the proposals to show.
async fn act(service: &Service, args: &Args) -> Result<ProposalList> {
    let accounts = service.accounts().await?;
    let Some(typed) = &args.id else {
        return Ok(ProposalList::read(service, &accounts, Some(ProposalStatus::Pending), LISTED).await?);
    };
    let id = whole_id(service, &accounts, typed.trim()).await?;
    let (proposal, account) = service.proposal(&accounts, &id).await?;
    let answered = if args.reject {
        service.reject_as_owner(&accounts, &id).await?
    } else if args.reprice {
        service.reprice(&accounts, &id).await?
    } else {
        approve(service, account, &proposal).await?
    };
    Ok(ProposalList { proposals: vec![ProposalView::of(service, &answered, account)] })
}

/// The id that `start` is the start of. One that is not among the latest has to be given whole.
async fn whole_id(service: &Service, accounts: &[Account], start: &str) -> Result<ProposalId> {
    let mut latest = ProposalList::read(service, accounts, None, LISTED).await?.proposals;
    latest.retain(|proposal| proposal.id.starts_with(start));
    match &latest[..] {
        [only] => Ok(ProposalId::new(&only.id)),
        _ if service.has_proposal(&ProposalId::new(start)).await? => Ok(ProposalId::new(start)),
        [] => bail!("PROPOSAL_NOT_FOUND: no proposal has that id; `lastword approve` lists the pending ones"),
        _ => bail!("several proposals have an id that starts so; give more of it"),
    }
}

async fn approve(service: &Service, account: &Account, proposal: &Proposal) -> Result<Proposal> {
    let id = &proposal.standing.id;
    eprintln!("{}", printable(&summary(proposal, &account.settings.connection)));
    let is_condor = matches!(proposal.payload, Payload::Condor(_));
    if is_condor && service.status_of(proposal, account) == ProposalStatus::Expired {
        bail!(
            "PROPOSAL_EXPIRED: it is too late; `lastword approve {id} --reprice` proposes it again at the present price"
        );
    }
    require_owner(service, account).await?;
    Ok(service.approve_standing_in(account, id).await?)
}

/// Refuses anyone who has neither the owner's password nor a personal token of theirs.
async fn require_owner(service: &Service, account: &Account) -> Result<()> {
    let Some(owner) = &account.owner else {
        bail!("approving needs a person, and there is no user yet; run `lastword user add NAME`");
    };
    let Some(token) = home::variable("LASTWORD_TOKEN").filter(|token| !token.is_empty()) else {
        let typed = password(&format!("Password for {owner}: "))?;
        service.users().check_password(owner.as_str(), &typed).await?;
        return Ok(());
    };
    match service.users().authenticate(&token).await? {
        Some(caller) if !caller.is_person() => bail!("LASTWORD_TOKEN is an agent's token, which can never approve"),
        Some(caller) if caller.user.name == *owner => Ok(()),
        _ => bail!("LASTWORD_TOKEN is not a valid token of {owner}, who owns account {}", account.id),
    }
}
