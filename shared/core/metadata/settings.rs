//! Reading and changing the settings of a running broker, and the format of its store.
//! A change is kept in the log.

use duemq_model::record::Record;
use duemq_model::segment::FORMAT;

use super::level_table;
use crate::command::ChangeSettings;
use crate::context::{Context, Event, Handled};
use crate::error::Error;
use crate::reply::Reply;
use crate::session::Caller;

pub fn read(context: &Context, caller: Caller) -> Handled {
    let state = context.state();
    let reply = Reply::Settings {
        levels: &state.levels().table,
        stored: &state.settings,
        version: context.data_version(),
    };
    context.succeed(caller, reply)
}

pub fn change(context: &mut Context, caller: Caller, request: ChangeSettings) -> Handled {
    let quotas = request.result.quotas;
    if quotas != context.live.quotas && quotas.need_accounts() && context.state().accounts.is_none() {
        return Err(Error::AccountsNeedUpgrade { format: context.journal.format() });
    }
    if let Some(table) = request.levels {
        level_table::change(context, table, request.remap)?;
    }
    for (key, setting) in request.changes {
        log::warn!("{key} is set to {}", setting.value);
        context.journal.append_twice(&Record::Setting { key: &key, setting });
    }
    *context.live = request.result;
    context.announce(Event::RoutesChanged);
    context.succeed(caller, Reply::Done)
}

/// `broker.conf` can ask for quotas that an old store cannot keep, and the broker has to run to be upgraded.
pub fn warn_if_quotas_need_upgrade(context: &Context) {
    if context.live.quotas.need_accounts() && context.state().accounts.is_none() {
        let error = Error::AccountsNeedUpgrade { format: context.journal.format() };
        log::error!("topicMaxPendingMessages and topicMaxBytes are not in force: {error}");
    }
}

pub fn upgrade_store(context: &mut Context, caller: Caller) -> Handled {
    let old_format = context.journal.format();
    if old_format < FORMAT {
        let (journal, outputs) = context.journal_and_outputs();
        journal.upgrade(outputs);
        log::warn!(
            "the store has format {FORMAT} now, and a duemq that knows only format {old_format} will refuse it"
        );
    }
    context.succeed(caller, Reply::StoreUpgraded { old_format })
}
