//! `duemq why` and `duemq doctor` read the broker's files.
//! For one that runs on another host, the shell does that here.

use crate::context::{Context, Handled};
use crate::error::{Busy, Error, Limit};
use crate::ports::Output;
use crate::reply::Reply;
use crate::session::Caller;

const MAX_RUNNING: usize = 2;
/// A question of this length fits a pipe, so handing it to a child process cannot block.
const MAX_QUESTION_LEN: usize = 4096;

#[derive(Default)]
pub struct Inquiries {
    running: usize,
}

impl Inquiries {
    pub fn start(&mut self, context: &mut Context, caller: Caller, question: &[u8]) -> Handled {
        if question.len() > MAX_QUESTION_LEN {
            return Err(Limit::Question(MAX_QUESTION_LEN).into());
        }
        if self.running == MAX_RUNNING {
            return Err(Busy::Inquiries(MAX_RUNNING).into());
        }
        self.running += 1;
        context.emit(Output::Inquiry { caller, question: question.into() });
        Ok(())
    }

    pub fn finish(&mut self, context: &Context, caller: Caller, answer: Result<&[u8], String>) -> Handled {
        self.running -= 1;
        context.succeed(caller, Reply::Inquiry(answer.map_err(Error::InquiryFailed)?))
    }
}
