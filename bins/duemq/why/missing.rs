//! What can be said when the search finds no message. "Never stored" needs all of the log, and no doubt about it.

use duemq_model::diagnostics::{MessageName, REFUSED_SENDS_KEPT};
use duemq_model::keys;
use duemq_model::metrics::Counter;
use duemq_model::names::group_of;
use duemq_model::offset_id::OffsetId;
use duemq_model::record::Record;
use duemq_model::units::{Position, Time, TopicId};

use super::search::Search;
use super::story::Story;
use super::timeline::Note;
use super::trail::Trail;
use super::verdict::{Kind, Verdict};
use super::{Inquiry, absent, doubts};
use crate::context::{local_time, quoted};
use crate::sight::{OVERDUE_AFTER, Say, say};

/// How many topics, deleted ones among them, are searched for a key. The newest come first.
const TOPICS_SEARCHED: usize = 16_384;

/// What is not committed cannot be read.
fn behind_a_sync(doubts: Vec<Note>) -> Verdict {
    let say = say!(
        "It was not found. A sync of the log does not end, and it may be in what waits for it.",
        "没有找到它。一次日志同步迟迟未完成，它可能在等待同步的数据中。"
    );
    let say = doubts.into_iter().map(|doubt| doubt.say).fold(say, Say::and);
    Verdict::new(Kind::DiskSlow, say).mended_by("iostat -x 1".into())
}

impl<'a> Inquiry<'a> {
    fn word(&self) -> &str {
        let (MessageName::Id(word) | MessageName::Key { key: word, .. }) = self.sought;
        word
    }

    /// The second look: it also takes the word for a client's id and for a key in any topic.
    pub(super) fn search_everywhere(&self) -> Search<'a> {
        let secret = self.sight.log.store().secret;
        let mut search = self.search();
        search.for_any(keys::of_id(secret, self.word()));
        let mut topics = (1..self.sight.state.topics.next_id().0).rev().map(TopicId);
        for topic in topics.by_ref().take(TOPICS_SEARCHED) {
            search.for_any(keys::of_key(secret, topic, self.word()));
        }
        search.is_cut_short |= topics.next().is_some();
        search.run_over_the_log_if_small();
        search
    }

    /// `search` is that of `search_everywhere`.
    pub(super) fn missing(&self, search: &Search, has_ingest_answered: bool) -> Story {
        let doubts = doubts::all(self.sight, search, has_ingest_answered);
        let mut story = match self.by_brokers_id().or_else(|| self.under_another_name(search)) {
            Some(verdict) => Story { notes: doubts, ..verdict.into() },
            None => self.not_in_the_log(doubts, has_ingest_answered).into(),
        };
        story.notes.extend(self.notes_on_the_question(search));
        story
    }

    /// A broker's id was given to something that was stored, so "never stored" is no answer to it.
    fn by_brokers_id(&self) -> Option<Verdict> {
        let MessageName::Id(id) = self.sought else { return None };
        if let Some(position) = self.position_sought() {
            return Some(self.no_message_at(position));
        }
        let (address, position) = absent::parse_brokers_id(id)?;
        let say = say!(
            "The id names the broker {address}, which is not this one. Ask that broker, or ask here by the client's id or a key.",
            "这个 ID 指向 Broker {address}，而不是本机。请向它查询，或在这里按客户端的 ID 或 key 查询。"
        );
        let record = self.sight.log.read(position).map(|stored| stored.record);
        if !matches!(record, Some(Record::Message(_) | Record::Release(_))) {
            return Some(Verdict::new(Kind::OtherBroker, say));
        }
        let own_id = OffsetId::new(self.broker, position);
        let own_id = own_id.as_str();
        let moved = say!(
            "If this store was once at that address, the message is now {own_id}.",
            "如果本存储以前使用那个地址，这条消息现在的 ID 是 {own_id}。"
        );
        Some(
            Verdict::new(Kind::OtherBroker, say.and(moved))
                .mended_by(format!("{} why {own_id}", self.sight.duemq)),
        )
    }

    fn no_message_at(&self, position: Position) -> Verdict {
        let record = self.sight.log.read(position).map(|stored| stored.record);
        // A cancel message that finds all cancelled already writes nothing, and gets position 0.
        if position == Position(0) || matches!(record, Some(Record::KeyCleared { .. })) {
            return absent::cancel_message();
        }
        if position >= self.sight.log.end() && self.sight.processes.sync_wait() >= OVERDUE_AFTER {
            return behind_a_sync(Vec::new());
        }
        let say = say!(
            "The id has this broker's address, and the log has no message at its position, {position}. The id is mistyped, or is from another store at this address, or this store has lost that part of its log.",
            "这个 ID 带有本 Broker 的地址，但日志的位置 {position} 上没有消息。可能是 ID 写错了，或它来自这个地址上的另一个存储，或本存储丢失了那一段日志。"
        );
        Verdict::new(Kind::NotFound, say)
    }

    fn under_another_name(&self, search: &Search) -> Option<Verdict> {
        let (word, duemq) = (self.word(), &self.sight.duemq);
        let id_name = keys::of_id(self.sight.log.store().secret, word);
        let trails = Trail::all(&search.records);
        if trails.iter().any(|trail| self.has_any_name(trail, &[id_name])) {
            let say = say!("{word:?} is a message's id, not a key.", "{word:?} 是消息的 ID，不是 key。");
            return Some(
                Verdict::new(Kind::OtherName, say).mended_by(format!("{duemq} why -- {}", quoted(word))),
            );
        }
        let has_key = |trail: &&Trail| {
            let name = keys::of_key(self.sight.log.store().secret, trail.message.queue.topic, word);
            self.has_any_name(trail, &[name])
        };
        let topic_of = |trail: &Trail| self.sight.state.topics.get(trail.message.queue.topic);
        // A deleted topic comes first, as it may be the one that was asked for. Retries come last.
        let trail = trails.iter().filter(has_key).max_by_key(|trail| {
            topic_of(trail).map_or(2, |topic| u8::from(group_of(&topic.name).is_none()))
        })?;
        Some(match topic_of(trail).map(|topic| &topic.name) {
            Some(topic) => {
                let say = say!(
                    "It was not found as asked for, but a message in the topic {topic} has the key {word:?}.",
                    "按给出的条件没有找到，但主题 {topic} 中有一条 key 为 {word:?} 的消息。"
                );
                let command = format!("{duemq} why --topic={} --key={}", quoted(topic), quoted(word));
                Verdict::new(Kind::OtherName, say).mended_by(command)
            }
            None => {
                let say = say!(
                    "A topic that has been deleted had a message with the key {word:?}. Its name is no longer known.",
                    "一个已删除的主题中有过 key 为 {word:?} 的消息，该主题的名字已无从得知。"
                );
                Verdict::new(Kind::OtherName, say).mended_by(format!("{duemq} why {}", self.id_of(trail)))
            }
        })
    }

    fn not_in_the_log(&self, doubts: Vec<Note>, has_ingest_answered: bool) -> Verdict {
        let sight = self.sight;
        if sight.processes.sync_wait() >= OVERDUE_AFTER {
            return behind_a_sync(doubts);
        }
        let has = |name| doubts.iter().any(|doubt| doubt.note == name);
        let created = sight.log.segments().first().and_then(|first| sight.log.opened(first)).map(local_time);
        let unsure = say!(
            "It was not found, and the broker cannot tell whether it was ever stored.",
            "没有找到它，Broker 无法确定是否存储过它。"
        );
        let (kind, say) = match created {
            _ if has(doubts::DAMAGE) => (Kind::NeverStoredOrDamaged, unsure),
            _ if has(doubts::EXPIRY) => (Kind::NeverStoredOrExpired, unsure),
            Some(created) if doubts.is_empty() => (
                Kind::NeverStored,
                say!(
                    "This broker has never stored it. Its store dates from {created}.",
                    "这个 Broker 从未存储过它。它的存储创建于 {created}。"
                ),
            ),
            _ => (Kind::NotFound, unsure),
        };
        let advice = say!(
            "Check the id or key, and which broker the producer talks to.",
            "请检查 ID 或 key，以及生产者连接的是哪个 Broker。"
        );
        let say = doubts.into_iter().map(|doubt| doubt.say).fold(say, Say::and);
        let verdict = Verdict::new(kind, say.and(self.on_refusals(has_ingest_answered)).and(advice));
        match kind {
            Kind::NeverStoredOrDamaged => verdict.mended_by(format!("{} verify", sight.duemq)),
            _ => verdict,
        }
    }

    /// How far back it is known that no send of it was refused.
    fn on_refusals(&self, has_ingest_answered: bool) -> Say {
        // A follower passes the question on, and does not know since when its leader remembers.
        if !has_ingest_answered || self.sight.is_follower() {
            return say!("Whether it was refused is not known.", "无法得知它是否被拒绝过。");
        }
        let started = self.sight.processes.ingest().counter(Counter::StartedMillis);
        let started = local_time(Time::from_millis(started as i64));
        say!(
            "It is not among the refusals that ingest remembers: up to {REFUSED_SENDS_KEPT}, since its start at {started}.",
            "ingest 只记得自 {started} 启动以来最近 {REFUSED_SENDS_KEPT} 次被拒绝的发送，其中没有它。"
        )
    }

    fn notes_on_the_question(&self, search: &Search) -> Vec<Note> {
        let mut notes = Vec::new();
        match self.sought {
            MessageName::Id(id) if id.contains(',') => {
                let say = say!(
                    "The result of a batch lists its ids with commas between them. Ask for one at a time.",
                    "批量发送的结果用逗号分隔多个 ID，请每次查询一个。"
                );
                notes.push(Note { note: "several_ids", say });
            }
            MessageName::Id(id) if absent::parse_brokers_id(id).is_none() => {
                let say = say!(
                    "A cancel message is carried out and not stored, so its id is never found. Ask by the key that it cancels.",
                    "取消消息只会被执行，不会被存储，因此查不到它的 ID。请按它要取消的 key 查询。"
                );
                notes.push(Note { note: "cancels_are_not_stored", say });
            }
            MessageName::Id(_) => {}
            MessageName::Key { topic, key } => {
                if self.sight.state.topics.named(topic).is_none() {
                    let say = say!("There is no topic {topic:?}.", "主题 {topic:?} 不存在。");
                    notes.push(Note { note: "no_such_topic", say });
                }
                let secret = self.sight.log.store().secret;
                let names: Vec<_> = self
                    .topics_named(topic)
                    .into_iter()
                    .map(|topic| keys::of_key(secret, topic, key))
                    .collect();
                let was_cleared = search
                    .records
                    .values()
                    .any(|stored| matches!(stored.record, Record::KeyCleared { key: name } if names.contains(&name)));
                if was_cleared {
                    let say = say!(
                        "A cancel by this key was carried out, so there has been such a message.",
                        "按这个 key 执行过取消，因此曾有过这样的消息。"
                    );
                    notes.push(Note { note: "key_cancelled", say });
                }
            }
        }
        notes
    }
}
