//! A group's offset is the one that was acknowledged last, or one that may have come after it.

use super::{Judge, RequestId};
use crate::message::{Delivered, TopicQueue};

#[derive(Clone, Copy, Debug)]
pub struct OffsetWriteId(usize);

/// A request that may change the group's offset in a queue.
pub struct OffsetWrite {
    request: RequestId,
    queue: TopicQueue,
    /// `None` if the client cannot know, as for a reset without a response.
    offset: Option<u64>,
    is_acknowledged: bool,
}

impl Judge {
    pub fn offset_sent(
        &mut self,
        request: RequestId,
        queue: TopicQueue,
        offset: Option<u64>,
    ) -> OffsetWriteId {
        self.offset_writes.push(OffsetWrite { request, queue, offset, is_acknowledged: false });
        OffsetWriteId(self.offset_writes.len() - 1)
    }

    pub fn offset_acknowledged(&mut self, write: OffsetWriteId, offset: u64) {
        let write = &mut self.offset_writes[write.0];
        write.offset = Some(offset);
        write.is_acknowledged = true;
        self.timeline.end_durably(write.request);
    }

    /// Whether the group had an offset in the queue before the message entered it, and has never passed the message.
    pub(super) fn is_unread_since_it_entered(&self, queue: TopicQueue, delivered: &Delivered) -> bool {
        let writes = || self.offset_writes.iter().filter(|write| write.queue == queue);
        let is_earlier =
            |write: &OffsetWrite| self.timeline.ended(write.request).time.wall() < delivered.entered;
        writes().any(|write| write.is_acknowledged && is_earlier(write))
            && writes()
                .all(|write| write.offset.map_or(is_earlier(write), |offset| offset <= delivered.offset))
    }

    /// Checks the response to a request for the group's offset. `None` says that the group has none.
    pub fn offset_read(&self, read: RequestId, queue: TopicQueue, offset: Option<u64>) {
        if self.has_lost_name(queue.topic) {
            return;
        }
        let writes = || self.offset_writes.iter().filter(|write| write.queue == queue);
        // A write of the offset that the group has already makes no record, and is lost with the earlier one.
        let may_be_forgotten = |write: &OffsetWrite| {
            writes().any(|same| same.offset == write.offset && self.may_be_forgotten(same.request))
        };
        let last_acknowledged = writes()
            .filter(|write| write.is_acknowledged && self.timeline.ended_before(write.request, read))
            .filter(|write| !may_be_forgotten(write))
            .max_by_key(|write| self.timeline.sent(write.request));
        let is_overwritten = |write: &OffsetWrite| {
            last_acknowledged.is_some_and(|last| self.timeline.ended_before(write.request, last.request))
        };
        // The broker takes no offset beyond a queue's end, which lost records may have moved back.
        let may_have_set = |write: &OffsetWrite| {
            write.offset.is_none()
                || write.offset == offset
                || (self.has_lost_records() && offset.is_some() && offset < write.offset)
        };
        let is_explained = (offset.is_none() && last_acknowledged.is_none())
            || writes().any(|write| !is_overwritten(write) && may_have_set(write));
        let expected = last_acknowledged.and_then(|write| write.offset);
        assert!(
            is_explained,
            "the offset in {queue:?} is {offset:?}, and {expected:?} was acknowledged last"
        );
    }
}
