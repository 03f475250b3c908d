//! What each request does.

mod acknowledgement;
mod admin;
mod batch;
mod brakes;
mod consumers;
mod deferred;
mod deletion;
mod group_reports;
mod group_settings;
mod inquiries;
mod locks;
mod moving;
mod names;
mod offsets;
mod pending;
mod pull;
mod queries;
mod readers;
mod readership;
mod refusals;
mod relays;
mod removals;
mod replicas;
mod reset;
mod retries;
pub mod schema;
mod send;
mod send_back;
pub mod settings;
mod subscriptions;
mod tickets;
mod timing;
mod topic_reports;
mod topics;
mod transaction_checks;
mod transactions;

use duemq_model::limits;
use duemq_model::record::Record;
use duemq_remoting::codes::{request, result};
use duemq_remoting::frame::Fields;
use duemq_remoting::needs::{Need, need_of};
use duemq_remoting::{Frame, Refusal};

use serde::Serialize;

pub use deletion::Emptying;
pub use inquiries::Inquiries;
pub use locks::Locks;
pub use offsets::UnloggedOffsets;
pub use readers::Readers;
pub use refusals::RefusedSends;
pub use relays::Relays;
pub use send_back::{UncommittedSendBacks, must_not_be_refused};
pub use transaction_checks::Checks;

use crate::broker::Broker;
use crate::net::{Answer, Caller};

type Handled = Result<(), Refusal>;

fn is_send(code: i32) -> bool {
    matches!(code, request::SEND | request::SEND_SHORT | request::SEND_BATCH)
}

fn unsupported(code: i32) -> Refusal {
    let is_pop =
        request::POP.contains(&code) || matches!(code, request::ASSIGNMENT | request::SET_CONSUMPTION_MODE);
    Refusal::new(result::NOT_SUPPORTED, match is_pop {
true => "POP consumption and assignment by the broker are not supported: use a push or pull consumer with clientRebalance".into(),
false => format!("request {code} is not supported"),
})
}

impl Broker {
    fn handle(&mut self, caller: Caller, frame: &Frame) {
        let need = need_of(frame.code);
        let handled = self.authorise(caller, frame, need.unwrap_or(Need::Account)).and_then(|()| {
            if frame.body.len() > limits::REQUEST_BODY
                && need != Some(Need::Send)
                && frame.code != request::IMPORT
            {
                let cause = format!(
                    "the body has {} bytes, and the limit for this request is {}",
                    frame.body.len(),
                    limits::REQUEST_BODY
                );
                return Err(Refusal::new(result::OVER_LIMIT, cause));
            }
            let handled = need.map_or_else(|| Err(unsupported(frame.code)), |_| self.dispatch(caller, frame));
            if let Some(Need::Change(what)) = need {
                self.audit_request(caller, what, frame, handled.as_ref().err());
            }
            handled
        });
        if let Err(refusal) = handled {
            self.refuse_frame(caller, frame, &refusal);
        }
    }

    fn dispatch(&mut self, caller: Caller, frame: &Frame) -> Handled {
        match frame.code {
            code if is_send(code) => self.send(caller, frame),
            request::PULL | request::LITE_PULL => self.pull(caller, frame),
            request::READ_OFFSET => self.read_offset(caller, frame),
            request::COMMIT_OFFSET => self.commit_offset(caller, frame),
            request::SEARCH_OFFSET => self.search_offset(caller, frame),
            request::MAX_OFFSET | request::MIN_OFFSET => self.queue_bound(caller, frame),
            request::UPDATE_TOPIC => self.update_topic(caller, frame),
            request::HEARTBEAT => self.heartbeat(caller, frame),
            request::UNREGISTER => self.unregister(caller, frame),
            request::MEMBERS => self.members(caller, frame),
            request::ROUTE => self.route(caller, frame),
            request::CLUSTER => self.cluster(caller),
            request::TOPIC_LIST | request::CLUSTER_TOPICS => self.topic_list(caller),
            request::SEND_BACK => self.send_back(caller, frame),
            request::END_TRANSACTION => self.end_transaction(caller, frame),
            request::CHECK_FILTER => self.check_filter(caller, frame),
            request::EARLIEST_TIME => self.earliest_time(caller, frame),
            request::VIEW => self.view(caller, frame),
            request::QUERY => self.query(caller, frame),
            request::CONSUMER_STATUS => self.consumer_status(caller, frame),
            request::CONSUME_DIRECTLY => self.consume_directly(caller, frame),
            request::UPDATE_GROUP => self.update_group(caller, frame),
            request::DELETE_GROUP => self.delete_group(caller, frame),
            request::GROUP_CONFIG => self.group_config(caller, frame),
            request::DELETE_TOPIC => self.delete_topic(caller, frame),
            request::DELETE_ROUTE => self.delete_route(caller, frame),
            request::TOPIC_CONFIG => self.topic_config(caller, frame),
            request::TOPIC_OFFSETS => self.topic_offsets(caller, frame),
            request::RATES => self.report_rates(caller, frame),
            request::CONSUMER_CONNECTIONS => self.consumer_connections(caller, frame),
            request::PRODUCER_CONNECTIONS => self.producer_connections(caller, frame),
            request::GROUPS_OF_TOPIC => self.groups_of_topic(caller, frame),
            request::GROUP_OFFSETS => self.group_offsets(caller, frame),
            request::RESET_OFFSETS => self.reset_offsets(caller, frame),
            request::FORGET_OFFSETS => self.forget_offsets(caller, frame),
            request::DEAD_LETTERS => self.remove_dead_letters(caller, frame),
            request::GROUPS => self.report_groups(caller, frame),
            request::LOCK | request::UNLOCK => self.lock_or_unlock(caller, frame),
            request::SEND_REPLY | request::SEND_REPLY_SHORT => self.send_reply(caller, frame),
            // The name service keeps none, and admin tools delete a topic's without asking.
            request::READ_NAME_SETTING => {
                Err(Refusal::new(result::NOT_FOUND, "the name service keeps no settings"))
            }
            request::DELETE_NAME_SETTING => self.succeed(caller, &[], &[]),
            request::ALL_TOPICS => self.all_topics(caller),
            request::ALL_GROUPS => self.all_groups(caller),
            request::TOPICS => self.report_topics(caller),
            request::RUNTIME => self.runtime(caller),
            request::UPDATE_CONFIG => self.update_config(caller, frame),
            request::READ_CONFIG => self.read_config(caller),
            request::RECALL => self.recall(caller, frame),
            request::ACT => self.act(caller, frame),
            request::SOURCES => self.list_sources(caller),
            request::SCAN => self.scan(caller, frame),
            request::DESCRIBE => self.describe(caller, frame),
            request::BRAKE => self.set_brake(caller, frame),
            request::LEVELS => self.levels(caller),
            request::ACCEPT_CLOCK => self.accept_clock(caller),
            request::REFUSALS => self.report_refusals(caller, frame),
            request::READERSHIP => self.report_readership(caller, frame),
            request::NAME_SETTINGS => self.name_settings(caller),
            request::FORWARDED => self.note_forwarded(caller, frame),
            request::IMPORT => self.import(caller, frame),
            request::CLAIM => self.set_claim(caller, frame),
            request::INQUIRE => self.inquire(caller, frame),
            request::UPGRADE_STORE => self.upgrade_store(caller),
            code => Err(unsupported(code)),
        }
    }

    /// For a setting, so that one flipped bit cannot undo it.
    fn append_twice(&mut self, record: &Record) {
        self.ledger.append(record);
        self.ledger.append(record);
    }

    /// For a "no" that is part of normal work.
    fn answer_negative(&mut self, caller: Caller, code: i32, remark: &str) {
        self.clients.answer(caller, Answer { code, remark, ..Answer::default() }, |_| {});
    }

    /// The answer waits until all that it may reflect is on the disk.
    fn succeed(&mut self, caller: Caller, fields: &Fields, body: &[u8]) -> Handled {
        let answer = Answer { fields, gate: self.ledger.await_commit(), ..Answer::default() };
        self.clients.answer(caller, answer, |out| out.extend_from_slice(body));
        Ok(())
    }

    fn succeed_with_json(&mut self, caller: Caller, body: &impl Serialize) -> Handled {
        self.succeed(caller, &[], &serde_json::to_vec(body).expect("the keys of every body are text"))
    }
}
