//! Writes the files of a stopped RocketMQ store. The cluster suite imports those of a real one.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::BufMut;
use duemq_host::clock::wall_time;
use duemq_model::names::{SCHEDULE_TOPIC, TIMER_TOPIC};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::messages::join;
use crate::support::scratch_directory;

pub const LOG_FILE_LEN: u64 = 65_536;
pub const HOUR_MILLIS: i64 = 3_600_000;
const INDEX_FILE_LEN: usize = 100 * 20;

pub struct RocketMqStore {
    directory: TempDir,
    /// The log's files go to these in turn.
    pub log_directories: Vec<&'static str>,
    /// The store time of the next message.
    pub now_millis: i64,
    /// By level, the offset of the next message to release.
    pub released: BTreeMap<u8, u64>,
    /// The topics' settings, by name.
    pub topics: BTreeMap<String, Value>,
    pub groups: BTreeMap<String, Value>,
    offsets: BTreeMap<String, Value>,
    log: Vec<u8>,
    indexes: BTreeMap<(String, u16), Vec<u8>>,
    timer_log: Vec<u8>,
}

impl RocketMqStore {
    /// An empty store with these topics, each of which has one queue.
    pub fn with_topics(topics: &[&str]) -> RocketMqStore {
        let settings =
            |name| json!({ "topicName": name, "readQueueNums": 1, "writeQueueNums": 1, "perm": 6 });
        RocketMqStore {
            directory: scratch_directory(),
            log_directories: vec!["commitlog"],
            now_millis: wall_time().millis(),
            released: BTreeMap::new(),
            topics: topics.iter().map(|&name| (name.into(), settings(name))).collect(),
            groups: BTreeMap::new(),
            offsets: BTreeMap::new(),
            log: Vec::new(),
            indexes: BTreeMap::new(),
            timer_log: Vec::new(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn commit(&mut self, group: &str, topic: &str, offset: u64) {
        if !group.contains('@') {
            self.groups.insert(group.into(), json!({ "groupName": group }));
        }
        self.offsets.insert(format!("{topic}@{group}"), json!({ "0": offset }));
    }

    /// Stores a message in queue 0. Like `delay` and `set_timer`, this returns its position.
    pub fn send(&mut self, topic: &str, properties: &[(&str, &str)], body: &str) -> u64 {
        self.append(topic, 0, properties, body, 0)
    }

    /// Parks a message at level 3, which is an hour.
    pub fn delay(&mut self, topic: &str, properties: &[(&str, &str)], body: &str) -> u64 {
        let properties = [properties, &[("DELAY", "3"), ("REAL_TOPIC", topic), ("REAL_QID", "0")]].concat();
        self.append(SCHEDULE_TOPIC, 2, &properties, body, self.now_millis + HOUR_MILLIS)
    }

    /// Parks a timer, which the wheel gets to at `slot_millis`.
    pub fn set_timer(
        &mut self,
        topic: &str,
        properties: &[(&str, &str)],
        body: &str,
        slot_millis: i64,
    ) -> u64 {
        let is_recall = properties.iter().any(|(name, _)| *name == "TIMER_DEL_UNIQKEY");
        let properties = [properties, &[("REAL_TOPIC", topic), ("REAL_QID", "0")]].concat();
        let position = self.append(TIMER_TOPIC, 0, &properties, body, 0);
        self.timer_log.put_u32(52);
        self.timer_log.put_i64(-1);
        self.timer_log.put_u32(if is_recall { 5 } else { 1 });
        self.timer_log.put_i64(self.now_millis);
        self.timer_log.put_i32((slot_millis - self.now_millis) as i32);
        self.timer_log.put_u64(position);
        self.timer_log.put_bytes(0, 16);
        position
    }

    fn append(&mut self, topic: &str, queue: u16, properties: &[(&str, &str)], body: &str, tag: i64) -> u64 {
        let properties = join(properties);
        let len = 91 + body.len() + topic.len() + properties.len();
        if len + 8 > self.room() {
            self.fill_file();
        }
        let position = self.log.len() as u64;
        let index = self.indexes.entry((topic.into(), queue)).or_default();
        let host = [127, 0, 0, 1, 0, 0, 0, 1];
        let out = &mut self.log;
        out.put_u32(len as u32);
        out.put_u32(0xDAA3_20A7);
        out.put_u32(crc32fast::hash(body.as_bytes()) & 0x7FFF_FFFF);
        out.put_u32(queue.into());
        out.put_u32(0);
        out.put_u64(index.len() as u64 / 20);
        out.put_u64(position);
        out.put_u32(0);
        out.put_i64(1);
        out.put_slice(&host);
        out.put_i64(self.now_millis);
        out.put_slice(&host);
        out.put_bytes(0, 12);
        out.put_u32(body.len() as u32);
        out.put_slice(body.as_bytes());
        out.put_u8(topic.len() as u8);
        out.put_slice(topic.as_bytes());
        out.put_u16(properties.len() as u16);
        out.put_slice(properties.as_bytes());
        index.put_u64(position);
        index.put_u32(len as u32);
        index.put_i64(tag);
        position
    }

    fn room(&self) -> usize {
        LOG_FILE_LEN as usize - self.log.len() % LOG_FILE_LEN as usize
    }

    /// Fills the current file, so that the next message starts a new one.
    pub fn fill_file(&mut self) {
        let room = self.room();
        self.log.put_u32(room as u32);
        self.log.put_u32(0xCBD4_3194);
        self.log.put_bytes(0, room - 8);
    }

    /// Writes every file anew, and gives the store's directory.
    pub fn write(&self) -> String {
        // RocketMQ makes one file ahead of need.
        let log = [&self.log[..], &vec![0; self.room() + LOG_FILE_LEN as usize]].concat();
        for (number, bytes) in log.chunks(LOG_FILE_LEN as usize).enumerate() {
            write(&self.log_file(number as u64 * LOG_FILE_LEN), bytes);
        }
        for ((topic, queue), index) in &self.indexes {
            for (number, entries) in index.chunks(INDEX_FILE_LEN).enumerate() {
                let name = format!("consumequeue/{topic}/{queue}/{:020}", number * INDEX_FILE_LEN);
                write(&self.path(&name), &[entries, &vec![0; INDEX_FILE_LEN - entries.len()]].concat());
            }
        }
        write(&self.path("timerlog/00000000000000000000"), &[&self.timer_log[..], &[0; 104]].concat());
        let timers = self.timer_log.len() as i64 / 52;
        write(
            &self.path("config/timercheck"),
            [self.now_millis, 0, timers].map(i64::to_be_bytes).as_flattened(),
        );
        for (name, content) in [
            ("topics", json!({ "topicConfigTable": self.topics })),
            ("subscriptionGroup", json!({ "subscriptionGroupTable": self.groups })),
            ("consumerOffset", json!({ "offsetTable": self.offsets })),
            ("delayOffset", json!({ "offsetTable": self.released })),
        ] {
            write(&self.path(&format!("config/{name}.json")), content.to_string().as_bytes());
        }
        self.directory.path().to_str().unwrap().into()
    }

    pub fn log_file(&self, position: u64) -> PathBuf {
        let number = position / LOG_FILE_LEN;
        let directory = self.log_directories[number as usize % self.log_directories.len()];
        self.path(&format!("{directory}/{:020}", number * LOG_FILE_LEN))
    }

    /// Overwrites bytes of the log in the files that `write` has made.
    pub fn overwrite(&self, position: u64, bytes: &[u8]) {
        let file = fs::File::options().write(true).open(self.log_file(position)).unwrap();
        file.write_all_at(bytes, position % LOG_FILE_LEN).unwrap();
    }

    pub fn log_end(&self) -> u64 {
        self.log.len() as u64
    }
}

fn write(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}
