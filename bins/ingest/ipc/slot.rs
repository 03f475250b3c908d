//! Ingest's end of the link to one process.

use duemq_host::link::{Link, LinkMessage, MAX_MESSAGES_PER_RECEIVE};

/// The place of one peer, which may be absent. Any failure of its link means that the peer has gone.
pub struct PeerSlot<Out, In> {
    link: Option<Link<Out, In>>,
}

/// What has become of a peer during one use of its link.
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum LinkChange {
    /// The peer is still there, or was absent before.
    None,
    Lost,
}

impl<Out, In> Default for PeerSlot<Out, In> {
    fn default() -> Self {
        PeerSlot { link: None }
    }
}

impl<Out: LinkMessage, In: LinkMessage> PeerSlot<Out, In> {
    /// A new process takes the place of any earlier one.
    pub fn connect(&mut self, link: Link<Out, In>) {
        self.link = Some(link);
    }

    /// A message for an absent peer is dropped. The core tells its successor what that needs to know.
    pub fn send(&mut self, message: Out) -> LinkChange {
        match &self.link {
            Some(link) if link.send(message).is_err() => self.disconnect(),
            _ => LinkChange::None,
        }
    }

    /// Hands each message that has arrived to `take`.
    ///
    /// `has_hung_up` is what the event said, because the end of a stream gets no event
    /// of its own after a message.
    pub fn receive(&mut self, has_hung_up: bool, mut take: impl FnMut(In)) -> LinkChange {
        let Some(link) = &self.link else { return LinkChange::None };
        loop {
            let Ok(messages) = link.receive() else { return self.disconnect() };
            let may_have_more = messages.len() == MAX_MESSAGES_PER_RECEIVE;
            for message in messages {
                take(message);
            }
            if !may_have_more {
                return if has_hung_up { self.disconnect() } else { LinkChange::None };
            }
        }
    }

    fn disconnect(&mut self) -> LinkChange {
        self.link = None;
        LinkChange::Lost
    }
}
