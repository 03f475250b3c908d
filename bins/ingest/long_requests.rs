//! Requests that can be too much work for one turn, such as a report on all topics. They are carried out in
//! short steps, and the state may change between those. Their connection is not read meanwhile.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use duemq_host::process::Budget;
use duemq_model::units::KIB;
use serde::Serialize;

use crate::broker::Broker;
use crate::net::{Answer, Caller, ClientId};

/// What a report can have written when it is put in line.
const UNFINISHED_ANSWER_BYTES: usize = 512 * KIB as usize;

/// Breaks when it has answered.
type Step = Box<dyn FnMut(&mut Broker) -> ControlFlow<()>>;

struct LongRequest {
    client: ClientId,
    /// About what it holds in memory.
    bytes: usize,
    step: Step,
}

/// Oldest first. Each is finished before the next goes on, so only one large answer is being built at a time.
#[derive(Default)]
pub struct LongRequests(VecDeque<LongRequest>);

impl LongRequests {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub fn write_json(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("the keys of every body are text");
}

impl Broker {
    /// Repeats `step` until it breaks. A short request is done when this returns. `bytes` is about what `step` holds.
    pub fn carry_out_in_steps(
        &mut self,
        caller: Caller,
        bytes: usize,
        mut step: impl FnMut(&mut Broker) -> ControlFlow<()> + 'static,
    ) {
        if self.take_steps(&mut step, &mut Budget::default()).is_continue()
            && let Some(connection) = self.clients.get(caller.client)
        {
            connection.long_requests += 1;
            connection.waiting_bytes += bytes;
            self.long_requests.0.push_back(LongRequest {
                client: caller.client,
                bytes,
                step: Box::new(step),
            });
        }
    }

    /// Answers with `opening`, items with commas between them, and `closing`. `write_item` gives `None` after the last.
    pub fn answer_with_list(
        &mut self,
        caller: Caller,
        opening: String,
        closing: &'static str,
        mut write_item: impl FnMut(&Broker, &mut Vec<u8>) -> Option<()> + 'static,
    ) {
        let mut body = opening.into_bytes();
        self.carry_out_in_steps(caller, UNFINISHED_ANSWER_BYTES, move |broker| {
            if write_item(broker, &mut body).is_some() {
                body.push(b',');
                return ControlFlow::Continue(());
            }
            body.pop_if(|last| *last == b',');
            body.extend_from_slice(closing.as_bytes());
            let answer = Answer { gate: broker.ledger.await_commit(), ..Answer::default() };
            broker.clients.answer(caller, answer, |out| out.extend_from_slice(&body));
            ControlFlow::Break(())
        });
    }

    /// Says whether there is more to do at once.
    pub fn continue_long_requests(&mut self) -> bool {
        let mut budget = Budget::default();
        while let Some(mut request) = self.long_requests.0.pop_front() {
            let is_connected = self.clients.peer(request.client).is_some();
            if is_connected && self.take_steps(&mut request.step, &mut budget).is_continue() {
                self.long_requests.0.push_front(request);
                return true;
            }
            if let Some(connection) = self.clients.get(request.client) {
                connection.long_requests -= 1;
                connection.waiting_bytes -= request.bytes;
            }
            self.clients.recount(request.client);
        }
        false
    }

    fn take_steps(
        &mut self,
        step: &mut impl FnMut(&mut Broker) -> ControlFlow<()>,
        budget: &mut Budget,
    ) -> ControlFlow<()> {
        while !budget.is_spent() {
            step(self)?;
        }
        ControlFlow::Continue(())
    }
}
