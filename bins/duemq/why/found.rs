//! Finding the sends that an id or a key stands for. Stock clients give every send of one message object the same id.

use std::collections::BTreeMap;

use duemq_model::diagnostics::MessageName;
use duemq_model::keys::{self, KeyHash};
use duemq_model::record::Record;
use duemq_model::units::{Position, TopicId};

use super::search::Search;
use super::story::Story;
use super::timeline::Note;
use super::trail::Trail;
use super::verdict::Kind;
use super::{Inquiry, absent, doubts};
use crate::sight::say;

const SENDS_SHOWN_BY_KEY: usize = 10;
const SENDS_SHOWN_BY_ID: usize = 100;
/// With their retries.
const MESSAGES_EXAMINED: usize = 2000;

impl<'a> Inquiry<'a> {
    /// The position that a broker's id names, if the id is this broker's.
    pub(super) fn position_sought(&self) -> Option<Position> {
        let MessageName::Id(id) = self.sought else { return None };
        self.sight.state.position_of(self.broker, id)
    }

    /// A deleted topic has its name for as long as it has pending messages.
    pub(super) fn topics_named(&self, name: &str) -> Vec<TopicId> {
        let state = &self.sight.state;
        let deleted = state.deleted_topics.iter().filter(|(_, deleted)| *deleted == name).map(|(&id, _)| id);
        deleted.chain(state.topics.named(name).map(|topic| topic.id)).collect()
    }

    /// The names in the index under which the sought messages are.
    fn names_sought(&self) -> Vec<KeyHash> {
        let secret = self.sight.log.store().secret;
        match self.sought {
            MessageName::Id(_) if self.position_sought().is_some() => Vec::new(),
            MessageName::Id(id) => {
                [id, &id.to_uppercase(), &id.to_lowercase()].map(|id| keys::of_id(secret, id)).into()
            }
            MessageName::Key { topic, key } => {
                self.topics_named(topic).into_iter().map(|topic| keys::of_key(secret, topic, key)).collect()
            }
        }
    }

    /// It has yet to be run.
    pub(super) fn search(&self) -> Search<'a> {
        let brokers = self.sight.state.epoch_history.addresses_with(self.broker).collect();
        let mut search = Search::new(&self.sight.log, brokers);
        if let Some(position) = self.position_sought() {
            search.for_position(position);
        }
        for name in self.names_sought() {
            match self.sought {
                MessageName::Id(_) => search.for_id(name),
                MessageName::Key { .. } => search.for_key(name),
            }
        }
        search
    }

    /// Oldest first, after any that damage has taken.
    pub(super) fn stories(&self, search: &Search) -> Vec<Story> {
        let trails = Trail::all(&search.records);
        let (sends, are_older_left_out) = self.newest_sends(&trails);
        let mut stories: Vec<_> = sends.iter().map(|send| self.story(send, &trails)).collect();
        note_shared_ids(&mut stories);
        if let Some(oldest) = stories.first_mut().filter(|_| are_older_left_out) {
            let say = say!(
                "Older messages fit too. `duemq dump` prints them all.",
                "还有更早的消息符合条件，可用 `duemq dump` 查看全部。"
            );
            oldest.notes.push(Note { note: "older_left_out", say });
        }
        let mut lost =
            search.unreadable.iter().rev().filter_map(|&position| absent::unreadable(self.sight, position));
        let lost = match stories.is_empty() {
            true => lost.next(),
            false => lost.next().filter(|verdict| verdict.verdict == Kind::Damaged),
        };
        stories.splice(..0, lost.map(Story::from));
        if let Some(newest) = stories.last_mut() {
            newest.notes.extend(doubts::about_a_found_message(self.sight, search));
        }
        stories
    }

    /// The search follows client ids to find retries, so it also meets sends that were not asked for.
    fn newest_sends<'t>(&self, trails: &'t [Trail<'t>]) -> (Vec<&'t Trail<'t>>, bool) {
        let shown_max = match self.sought {
            MessageName::Id(_) => SENDS_SHOWN_BY_ID,
            MessageName::Key { .. } => SENDS_SHOWN_BY_KEY,
        };
        let position = self.position_sought();
        let names = self.names_sought();
        let is_sought = |trail: &&Trail| match position {
            Some(position) => {
                trail.position == position
                    || trail.arrival.is_some_and(|arrival| arrival.position == position)
            }
            None => self.has_any_name(trail, &names),
        };
        let mut sends = BTreeMap::new();
        let mut are_older_left_out = false;
        for (number, trail) in trails.iter().rev().filter(is_sought).enumerate() {
            let send = self.originals_of(trail, trails).next().unwrap_or(trail);
            let is_one_too_many = sends.len() == shown_max && !sends.contains_key(&send.position);
            if is_one_too_many || number == MESSAGES_EXAMINED {
                are_older_left_out = true;
                break;
            }
            sends.insert(send.position, send);
        }
        (sends.into_values().collect(), are_older_left_out)
    }

    pub(super) fn has_any_name(&self, trail: &Trail, names: &[KeyHash]) -> bool {
        let mut has_any = false;
        keys::for_each_hash(self.sight.log.store().secret, &Record::Message(trail.message), |name| {
            has_any |= names.contains(&name) || names.contains(&keys::undelayed(name));
        });
        has_any
    }
}

/// Tells apart the stories of sends that have one client id.
fn note_shared_ids(stories: &mut [Story]) {
    let ids: Vec<_> =
        stories.iter().map(|story| story.message.as_ref().map(|message| message.msg_id.clone())).collect();
    for (slot, story) in stories.iter_mut().enumerate() {
        let count_in =
            |ids_so_far: &[Option<String>]| ids_so_far.iter().filter(|id| **id == ids[slot]).count();
        let count = count_in(&ids);
        let number = count_in(&ids[..=slot]);
        if let Some(message) = story.message.as_ref().filter(|_| count > 1) {
            let id = &message.offset_msg_id;
            let say = say!(
                "This is send {number} of the {count} shown with this id. The broker's id {id} names it alone.",
                "这里显示了 {count} 次使用该 ID 的发送，这是第 {number} 次。Broker 的 ID {id} 只指向这一次。"
            );
            story.notes.insert(0, Note { note: "id_reused", say });
        }
    }
}
