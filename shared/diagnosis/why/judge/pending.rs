//! Verdicts on a message that is pending: how long it waits, or why it is late.

use duemq_admin::text::{format_duration, local_time};
use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::link::Role;
use duemq_model::units::Time;

use crate::localized::{Problem, localized};
use crate::view::{OVERDUE_AFTER, ProcessState, SHOW_DISK_LOAD, StoreView};
use crate::why::context::WhyContext;
use crate::why::history::{MessageHistory, OpenedTicket, TicketMove};
use crate::why::verdict::{Verdict, VerdictKind};

/// The verdict on a message whose `ticket` is open in a lane with a scheduler.
pub fn verdict(context: &WhyContext, history: &MessageHistory, ticket: OpenedTicket) -> Verdict {
    let view = context.view;
    let due = ticket.parked.entry.time;
    if due <= view.now {
        overdue(view, ticket)
    } else if due <= view.now + view.clock_held_back() {
        held_by_clock(view, due)
    } else {
        waiting(context, history, ticket.parked)
    }
}

/// The brake that holds a message back, or will when it is due, with `Paused` or `Throttled` for its kind.
fn brake_on(view: &StoreView, parked: Parked) -> Option<(VerdictKind, Problem)> {
    let brakes = &view.state.brakes;
    let lane = parked.ticket.lane;
    if let Some(problem) = view.brake_problem(lane) {
        let kind = if brakes.is_paused(lane) { VerdictKind::Paused } else { VerdictKind::Throttled };
        return Some((kind, problem));
    }
    let of_topic = brakes.topics.get(&parked.entry.queue.topic).filter(|brake| brake.paused)?;
    Some((VerdictKind::Paused, view.brake_problem(of_topic.lane)?))
}

fn waiting(context: &WhyContext, history: &MessageHistory, parked: Parked) -> Verdict {
    let view = context.view;
    let due = local_time(parked.entry.time);
    let left = format_duration(parked.entry.time.since(view.now));
    let verdict = if history.moves.iter().any(TicketMove::is_reschedule) {
        let text = localized!(
            "It was rescheduled, and waits until {due}, in {left}.",
            "消息已改期，将等到 {due}，还有 {left}。"
        );
        Verdict::new(VerdictKind::Rescheduled, text)
    } else {
        let text = localized!("It waits until {due}, in {left}.", "消息将等到 {due}，还有 {left}。");
        Verdict::new(VerdictKind::Waiting, text)
    };
    if let Some((VerdictKind::Paused, pause)) = brake_on(view, parked) {
        return verdict.because(pause);
    }
    let scheduler = view.process(Role::Scheduler(parked.ticket.lane));
    if !scheduler.is_up() {
        return verdict.because(view.process_problem(&scheduler));
    }
    verdict.with_command(view.command(format!("reschedule {} --now", context.id_of(history))))
}

fn held_by_clock(view: &StoreView, due: Time) -> Verdict {
    let due = local_time(due);
    let step = format_duration(view.clock_held_back());
    let text = localized!(
        "It is due at {due}, but the clock has leapt {step} ahead and is not followed. Correct the clock, \
         or accept the leap.",
        "消息应于 {due} 到期，但系统时钟向前跳了 {step}，Broker 没有跟随。请校正时钟，或接受这次跳变。"
    );
    Verdict::new(VerdictKind::HeldByClock, text).with_command(view.command("clock accept"))
}

fn overdue(view: &StoreView, ticket: OpenedTicket) -> Verdict {
    let due = local_time(ticket.parked.entry.time);
    let late = format_duration(view.now.since(ticket.parked.entry.time));
    let text = localized!("It has been due since {due}, for {late}.", "消息自 {due} 起到期，已过 {late}。");
    let (kind, cause) = brake_on(view, ticket.parked)
        .or_else(|| stalled_process(view, ticket.parked.ticket.lane))
        .unwrap_or_else(|| work_ahead(view, ticket));
    Verdict::new(kind, text).because(cause)
}

/// The first of the disk and the processes that keeps a lane from releasing.
fn stalled_process(view: &StoreView, lane: Lane) -> Option<(VerdictKind, Problem)> {
    let ingest = view.process(Role::Ingest);
    if !ingest.is_up() && !view.processes.ingest_waits_for_disk() {
        return Some((VerdictKind::BrokerDown, view.process_problem(&ingest)));
    }
    if view.processes.is_sync_overdue() {
        let wait = format_duration(view.processes.sync_wait());
        let text = localized!(
            "The disk is slow: a sync of the log has taken {wait} so far.",
            "磁盘很慢：一次日志同步已耗时 {wait}。"
        );
        return Some((VerdictKind::DiskSlow, Problem::new(text, SHOW_DISK_LOAD)));
    }
    let scheduler = view.process(Role::Scheduler(lane));
    if !scheduler.is_up() {
        let is_frozen = scheduler.state == ProcessState::Stuck;
        let kind = if is_frozen { VerdictKind::SchedulerFrozen } else { VerdictKind::SchedulerDown };
        return Some((kind, view.process_problem(&scheduler)));
    }
    let dispatcher = view.process(Role::Dispatcher);
    if !dispatcher.is_up() {
        return Some((VerdictKind::NotIndexed, view.process_problem(&dispatcher)));
    }
    None
}

/// What a broker whose processes are all up has to do before it releases the message.
fn work_ahead(view: &StoreView, ticket: OpenedTicket) -> (VerdictKind, Problem) {
    let problem = |text| Problem::new(text, view.command("levels"));
    if view.now.since(ticket.parked.entry.time) < OVERDUE_AFTER {
        let text = localized!("It is being released.", "正在投放。");
        return (VerdictKind::Waiting, problem(text));
    }
    if ticket.opened_at >= view.indexed {
        let text = localized!("The dispatcher has not got to it yet.", "dispatcher 还没有为它建立索引。");
        return (VerdictKind::NotIndexed, problem(text));
    }
    let lane = ticket.parked.ticket.lane;
    let pending = view.state.pending_in(lane);
    let text = localized!(
        "The scheduler of lane {lane} is working off a backlog, with {pending} pending.",
        "通道 {lane} 的调度器正在处理积压，共有 {pending} 条待投放。"
    );
    (VerdictKind::SchedulerBehind, problem(text))
}
