//! What the page asks of ingest: listings, and the three changes that need the token.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use duemq_client::Client;
use duemq_model::admin::{
    Action, ActionRequest, ActionResult, CancelVerdict, MessageSelector, RemoveDeadLetters, When,
};
use duemq_model::link::Role;
use duemq_model::offset_id::OffsetId;
use duemq_remoting::codes::request;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Console;
use crate::context::{ask_each, connect_as};
use crate::pending::{Filter, Shown};
use crate::sight::Process;
use crate::{dead_letters, times};

const ROWS: usize = 100;

#[derive(Deserialize)]
pub struct Search {
    topic: Option<String>,
    key: Option<String>,
    tag: Option<String>,
    level: Option<String>,
}

#[derive(Deserialize)]
pub struct OfGroup {
    group: String,
}

#[derive(Deserialize)]
pub struct Cancel {
    id: String,
}

#[derive(Deserialize)]
pub struct Reschedule {
    id: String,
    delay: String,
}

#[derive(Deserialize)]
pub struct Replay {
    group: String,
    id: String,
}

impl Console {
    /// Also gives the address in the broker's ids.
    pub(super) fn connect(&self, needed: &[Role]) -> Result<(Client, SocketAddr)> {
        for process in [Role::Ingest].iter().chain(needed).map(|&role| Process::watch(&self.runtime, role)) {
            ensure!(process.is_up(), "{} is {}", process.name, process.state.name());
        }
        let config = self.options.config()?;
        Ok((connect_as(&config, "console")?, config.network.advertised()?))
    }

    pub(super) fn pending(&self, Search { topic, key, tag, level }: Search) -> Result<Value> {
        ensure!(topic.is_some() || key.is_none(), "a key needs its topic");
        let level = level.map(|level| level.parse().map_err(anyhow::Error::msg)).transpose()?;
        let filter = Filter { topic, key, tag, level, limit: Some(ROWS as u64), ..Filter::default() };
        let ((mut client, broker), mut rows) = (self.connect(&[Role::Delivery])?, Vec::new());
        let listing = filter.listing(&mut client)?;
        filter.apply(&mut client, listing, true, |page| {
            rows.extend(page.iter().map(|found| Shown::new(broker, found)));
            Ok(())
        })?;
        Ok(json!({ "rows": rows, "limit": ROWS }))
    }

    pub(super) fn dead_letters(&self, OfGroup { group }: &OfGroup) -> Result<Value> {
        let rows = dead_letters::oldest(&mut self.connect(&[Role::Delivery])?.0, group, ROWS)?;
        Ok(json!({ "rows": rows, "limit": ROWS }))
    }

    pub(super) fn cancel(&self, Cancel { id }: Cancel) -> Result<Value> {
        self.act(&id, Action::Cancel).inspect(|_| log::info!("cancelled {id}"))
    }

    pub(super) fn reschedule(&self, Reschedule { id, delay }: Reschedule) -> Result<Value> {
        let action = Action::Reschedule(When::InMillis(times::delay(&delay)?));
        self.act(&id, action).inspect(|_| log::info!("rescheduled {id}, to be due in {delay}"))
    }

    fn act(&self, id: &str, action: Action) -> Result<Value> {
        let act = ActionRequest { target: MessageSelector::Id(id.into()), action };
        let acted: ActionResult = ask_each(&mut self.connect(&[])?.0, request::ACT, &[act])?.remove(0);
        match acted.verdict() {
            CancelVerdict::Done => Ok(json!({ "count": acted.done })),
            CancelVerdict::AlreadyCancelled => bail!("it has been cancelled already"),
            CancelVerdict::TooLate => bail!("too late: it has been released"),
            CancelVerdict::Unknown => bail!("no such message was delayed here, or it has expired"),
        }
    }

    pub(super) fn replay(&self, Replay { group, id }: Replay) -> Result<Value> {
        let (mut client, broker) = self.connect(&[Role::Delivery])?;
        let position = OffsetId::parse(broker, &id).context("give the dead letter's offset_msg_id")?;
        let count: u64 = client.call_json(
            request::DEAD_LETTERS,
            &RemoveDeadLetters { group, positions: vec![position], replay: true },
        )?;
        ensure!(count > 0, "the group has no such dead letter");
        Ok(json!({ "count": count }))
    }
}
