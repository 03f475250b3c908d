//! Sends an import's items to the broker in batches, each with the mark that the import has then reached.

use std::ops::Range;

use anyhow::{Result, ensure};
use duemq_client::Client;
use duemq_model::migration::{ITEMS_PER_IMPORT, Import, ImportItem, ImportPlacement, ImportedMessage};
use duemq_model::properties;
use duemq_model::units::{MIB, Time};
use duemq_remoting::codes::request;
use duemq_remoting::message::Received;
use indicatif::ProgressBar;

use crate::parked::{PARKING_PROPERTIES, real_queue};
use crate::rocketmq_store::RocketMqLog;

/// A batch holds no more than this, unless it is one larger message.
const BATCH_BYTES_MAX: usize = MIB as usize;

/// One import's connection to the broker.
pub struct Uploader {
    pub client: Client,
    /// The number by which the broker tells this import from others.
    source: u64,
    mark: u64,
}

impl Uploader {
    /// Asks the broker how far the import of `source` has got.
    pub fn resume(mut client: Client, source: u64) -> Result<Uploader> {
        let mark = request_import(&mut client, &Import { source, ..Import::default() })?;
        Ok(Uploader { client, source, mark })
    }

    /// How far the broker has stored the import. Zero if it has not begun.
    pub fn mark(&self) -> u64 {
        self.mark
    }

    /// Stores `items` together with `new_mark`.
    pub fn upload(&mut self, items: Vec<ImportItem>, new_mark: u64) -> Result<()> {
        let import = Import { source: self.source, from: self.mark, reached: new_mark, items };
        self.mark = request_import(&mut self.client, &import)?;
        ensure!(self.mark == new_mark, "another import of this store is running");
        Ok(())
    }

    /// Makes one pass over `log`, and uploads each message to which `place_of` gives a place.
    ///
    /// During the pass the mark is `marks.start` plus the next position, and after it `marks.end`.
    pub fn upload_log(
        &mut self,
        log: &RocketMqLog,
        marks: Range<u64>,
        progress: &ProgressBar,
        place_of: impl Fn(&mut Received) -> Option<ImportPlacement>,
    ) -> Result<()> {
        if self.mark >= marks.end {
            return Ok(());
        }
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        log.each_message(self.mark.saturating_sub(marks.start), progress, |mut message, _| {
            let Some(place) = place_of(&mut message) else { return Ok(()) };
            let bytes = message.body.len() + message.properties.len() + message.topic.len();
            let is_too_large = !batch.is_empty() && batch_bytes + bytes > BATCH_BYTES_MAX;
            if is_too_large || batch.len() == ITEMS_PER_IMPORT {
                self.upload_messages(&batch, marks.start + message.position.0)?;
                batch.clear();
                batch_bytes = 0;
            }
            batch.push(PlacedMessage::new(message, place)?);
            batch_bytes += bytes;
            Ok(())
        })?;
        self.upload_messages(&batch, marks.end)
    }

    fn upload_messages(&mut self, batch: &[PlacedMessage], new_mark: u64) -> Result<()> {
        self.upload(batch.iter().map(PlacedMessage::as_item).collect(), new_mark)
    }
}

/// Returns the mark that the broker has after the request.
fn request_import(client: &mut Client, import: &Import) -> Result<u64> {
    Ok(client.call(request::IMPORT, &[], &import.encode())?.json_body()?)
}

/// A message as duemq is to store it, and where.
struct PlacedMessage {
    message: Received,
    place: ImportPlacement,
}

impl PlacedMessage {
    /// A parked message gets its real topic and queue back, and loses what RocketMQ added to park it.
    fn new(mut message: Received, place: ImportPlacement) -> Result<PlacedMessage> {
        let is_parked = matches!(place, ImportPlacement::Parked(..));
        if is_parked {
            let (topic, queue) = real_queue(&message)?;
            message.topic = topic.into();
            message.queue = queue;
        }
        let kept = properties::pairs(&message.properties)
            .filter(|(name, _)| !(is_parked && PARKING_PROPERTIES.contains(name)));
        message.properties = properties::rejoin(kept);
        Ok(PlacedMessage { message, place })
    }

    fn as_item(&self) -> ImportItem<'_> {
        let message = &self.message;
        let imported = ImportedMessage {
            stored: Time::from_millis(message.store_millis),
            born_millis: message.born_millis,
            born_host: message.born_host,
            flag: message.flag,
            sys_flag: message.sys_flag,
            reconsume_times: message.reconsume_times,
            properties: &message.properties,
            body: &message.body,
        };
        ImportItem { topic: &message.topic, queue: message.queue, place: self.place, message: Some(imported) }
    }
}
