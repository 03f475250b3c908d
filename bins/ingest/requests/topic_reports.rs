//! What admin tools ask about the broker and its topics.

use std::collections::{BTreeMap, HashMap};

use duemq_host::storage::FileSystem;
use duemq_model::admin::TopicReport;
use duemq_model::entry::IndexId;
use duemq_model::lane::Lane;
use duemq_model::link::{ENTRIES_PER_JOB, Job, Outcome};
use duemq_model::metrics::Counter;
use duemq_model::state::{PERM_READ, PERM_WRITE, State, Topic, TopicConfig};
use duemq_model::units::{Time, TopicId};
use duemq_remoting::bodies::{NamedQueue, TopicSettings, queue_table};
use duemq_remoting::codes::result;
use duemq_remoting::frame::VERSION;
use duemq_remoting::{Frame, Refusal};
use duemq_store::Disk;
use serde_json::json;

use super::Handled;
use crate::broker::Broker;
use crate::long_requests::write_json;
use crate::net::Caller;
use crate::rates::{Flow, WINDOW_SECONDS};

impl Broker {
    fn named_route(&self, frame: &Frame) -> Result<TopicConfig, Refusal> {
        let name = frame.text("topic")?;
        self.routed_topic(name).map_or_else(|| self.known_topic(name).cloned(), Ok)
    }

    pub(super) fn topic_config(&mut self, caller: Caller, frame: &Frame) -> Handled {
        self.succeed_with_json(caller, &TopicSettings::new(&self.named_route(frame)?))
    }

    fn answer_for_each_topic(
        &mut self,
        caller: Caller,
        opening: String,
        closing: &'static str,
        write_item: fn(&State, &Topic, &mut Vec<u8>),
    ) -> Handled {
        let mut next = TopicId::default();
        self.answer_with_list(caller, opening, closing, move |broker, out| {
            let topic = broker.ledger.state().topics.first_from(next)?;
            next = TopicId(topic.config.id.0 + 1);
            write_item(broker.ledger.state(), topic, out);
            Some(())
        });
        Ok(())
    }

    pub(super) fn all_topics(&mut self, caller: Caller) -> Handled {
        let opening = format!(r#"{{"dataVersion":{},"topicConfigTable":{{"#, self.data_version());
        self.answer_for_each_topic(caller, opening, "}}", |_, topic, out| {
            write_json(out, &topic.config.name);
            out.push(b':');
            write_json(out, &TopicSettings::new(&topic.config));
        })
    }

    pub(super) fn report_topics(&mut self, caller: Caller) -> Handled {
        self.answer_for_each_topic(caller, "[".into(), "]", |state, topic, out| {
            let report = TopicReport {
                topic: topic.config.name.clone(),
                read_queues: topic.config.read_queues,
                write_queues: topic.config.write_queues,
                readable: topic.config.perm & PERM_READ != 0,
                writable: topic.config.perm & PERM_WRITE != 0,
                messages: topic.queues().map(|queue| state.count_in(queue)).sum(),
            };
            write_json(out, &report);
        })
    }

    pub(super) fn name_queue(&self, topic: &str, queue_id: u16) -> NamedQueue {
        NamedQueue { broker_name: self.identity.name.clone(), queue_id, topic: topic.into() }
    }

    /// Entries beyond the limit of a job get no time.
    pub(super) fn read_times(
        &mut self,
        caller: Caller,
        code: i32,
        mut entries: Vec<(IndexId, u64)>,
        then: impl FnOnce(&mut Broker, HashMap<IndexId, Time>) -> Handled + 'static,
    ) -> Handled {
        entries.truncate(ENTRIES_PER_JOB);
        self.read(caller, code, Job::Times(entries), |broker, outcome| match outcome {
            Outcome::Times(times) => then(broker, times.into_iter().collect()),
            _ => unreachable!("that is what the job gives"),
        })
    }

    pub(super) fn topic_offsets(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let topic = self.named_route(frame)?;
        let indexes: Vec<_> = match self.lanes_shown_in(&topic.name) {
            Some(lanes) => (lanes.start.0..lanes.end.0).map(|lane| IndexId::Lane(Lane(lane))).collect(),
            None => self.ledger.state().topics.queues(topic.id).map(IndexId::Queue).collect(),
        };
        let lasts =
            indexes.iter().filter_map(|&index| Some((index, self.indexed(index).next_back()?))).collect();
        self.read_times(caller, frame.code, lasts, move |broker, times| {
            let rows = indexes.iter().zip(0..).map(|(index, id)| {
                let (span, time) =
                    (broker.ledger.state().span(*index), times.get(index).map_or(0, |time| time.millis()));
                (
                    broker.name_queue(&topic.name, id),
                    json!({ "minOffset": span.start, "maxOffset": span.end, "lastUpdateTimestamp": time }),
                )
            });
            let rate = broker.rates.per_second(Flow::Entered(topic.id));
            broker.succeed(
                caller,
                &[],
                format!(r#"{{"offsetTable":{},"topicPutTps":{}}}"#, queue_table(rows), json!(rate))
                    .as_bytes(),
            )
        })
    }

    pub(super) fn report_rates(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let key = frame.text("statsKey")?;
        let (topic, group) = match (frame.text("statsName")?, key.split_once('@')) {
            ("TOPIC_PUT_NUMS", None) => (key, None),
            ("GROUP_GET_NUMS", Some((topic, group))) => (topic, Some(group)),
            (other, _) => {
                return Err(Refusal::new(
                    result::ERROR,
                    format!("the broker keeps no {other:?} for {key:?}"),
                ));
            }
        };
        let sums = self.ledger.state().topics.named(topic).map_or([0; 3], |topic| {
            self.rates.sums(group.map_or(Flow::Entered(topic.id), |group| Flow::Consumed(topic.id, group)))
        });
        let [minute, hour, day] = std::array::from_fn(
            |window| json!({ "sum": sums[window], "tps": sums[window] as f64 / WINDOW_SECONDS[window] as f64, "avgpt": 0.0 }),
        );
        self.succeed_with_json(caller, &json!({ "statsMinute": minute, "statsHour": hour, "statsDay": day }))
    }

    pub(super) fn runtime(&mut self, caller: Caller) -> Handled {
        self.log_offsets();
        self.rates.sample(&self.ledger.state().topics);
        let state = self.ledger.state();
        let [entered, consumed] =
            [Flow::AllEntered, Flow::AllConsumed].map(|flow| format!("{:.2}", self.rates.per_second(flow)));
        let used = Disk::of(&FileSystem, self.config.store.log(), None).map_or(0, |disk| disk.used_percent);
        let mut table: BTreeMap<_, _> = [
            // The release whose protocol duemq answers in.
            ("brokerVersionDesc", "V4_9_8".into()),
            ("brokerVersion", VERSION.to_string()),
            ("duemqVersion", env!("CARGO_PKG_VERSION").into()),
            ("brokerActive", "true".into()),
            ("bootTimestamp", self.pulse.metrics.get(Counter::StartedMillis).to_string()),
            ("putTps", entered),
            ("getTransferedTps", consumed.clone()),
            ("getTransferredTps", consumed),
            ("commitLogDiskRatio", (used as f64 / 100.0).to_string()),
            ("commitLogMaxOffset", self.ledger.committed().to_string()),
            (
                "dispatchBehindBytes",
                self.ledger.log.bytes_between(self.indexing.indexed(), self.ledger.committed()).to_string(),
            ),
            ("pendingMessages", (state.pending() - state.pending_in(Lane::HALF)).to_string()),
            ("openTransactions", state.pending_in(Lane::HALF).to_string()),
            ("timerCongestNum", state.pending_in(Lane::TIMER).to_string()),
        ]
        .map(|(key, value)| (key.to_string(), value))
        .into();
        // `clusterList` prints these, and duemq has neither such a lock nor such pools.
        let waits = [
            "pageCacheLockTimeMills",
            "sendThreadPoolQueueSize",
            "pullThreadPoolQueueSize",
            "sendThreadPoolQueueHeadWaitTimeMills",
            "pullThreadPoolQueueHeadWaitTimeMills",
            "ackThreadPoolQueueSize",
            "ackThreadPoolQueueHeadWaitTimeMills",
        ];
        table.extend(waits.map(|key| (key.into(), "0".into())));
        for (when, [entered, consumed]) in
            ["YesterdayMorning", "TodayMorning", "TodayNow"].into_iter().zip(self.rates.totals)
        {
            table.extend([
                (format!("msgPutTotal{when}"), entered.to_string()),
                (format!("msgGetTotal{when}"), consumed.to_string()),
            ]);
        }
        for (lane, tickets) in state.lanes.iter().filter(|(lane, _)| lane.is_level()) {
            table.insert(
                format!("scheduleMessageOffset_{lane}"),
                format!("{},{}", tickets.first_open().unwrap_or(tickets.end), tickets.end),
            );
        }
        self.succeed_with_json(caller, &json!({ "table": table }))
    }
}
