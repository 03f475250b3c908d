//! Explains the sends of a message that ingest remembers refusing.

use std::collections::HashSet;

use duemq_admin::text::local_time;
use duemq_model::diagnostics::RefusedSend;
use duemq_model::units::Time;

use super::explanation::Explanation;
use super::verdict::{Verdict, VerdictKind};
use crate::localized::localized;
use crate::view::StoreView;

/// Explains the latest refusal for each cause, oldest first.
///
/// `refusals` are newest first, and `stored` are the sends that were taken.
pub fn explain(view: &StoreView, mut refusals: Vec<RefusedSend>, stored: &[Explanation]) -> Vec<Explanation> {
    let mut causes = HashSet::new();
    refusals.retain(|refusal| causes.insert((refusal.topic.clone(), refusal.cause.clone())));
    let last_stored = stored.iter().filter_map(|send| send.timeline.first()).map(|event| event.time).max();
    refusals.into_iter().rev().map(|refusal| refused(view, refusal, last_stored).into()).collect()
}

fn refused(view: &StoreView, refusal: RefusedSend, last_stored: Option<Time>) -> Verdict {
    let RefusedSend { time, from, topic, cause } = refusal;
    let at = local_time(time);
    let text = localized!(
        "The broker refused a send of it to {topic} from {from} at {at}: {cause}.",
        "Broker 于 {at} 拒绝了 {from} 发往 {topic} 的这条消息：{cause}。"
    );
    let advice = if last_stored > Some(time) {
        localized!("A later send was stored.", "之后的一次发送已被存储。")
    } else {
        localized!(
            "Unless the producer got it to another broker, remove the cause and send it again.",
            "如果生产者没有改发到其他 Broker，请排除原因后重新发送。"
        )
    };
    Verdict::new(VerdictKind::Refused, text.and(advice)).with_command(view.command("doctor"))
}
