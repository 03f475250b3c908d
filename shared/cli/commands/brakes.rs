//! `duemq pause`, `duemq resume` and `duemq throttle`.

use anyhow::Result;
use duemq_admin::text::message_count;
use duemq_model::admin::{BrakeSet, SetBrake};
use duemq_model::lane::Lane;
use duemq_model::names::group_of;
use duemq_remoting::codes::request;

use crate::brokers::BrokerConnections;
use crate::options::GlobalOptions;

/// What `duemq pause` and `duemq resume` act on.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct PauseArgs {
    /// The delayed messages of this topic
    #[arg(short, long)]
    topic: Option<String>,
    /// The messages of this level, or with `timer`, the timers
    #[arg(long, value_name = "N")]
    level: Option<Lane>,
}

/// The arguments of `duemq throttle`.
#[derive(clap::Args)]
pub struct ThrottleArgs {
    /// The topic whose delayed messages are to be spaced out
    #[arg(short, long)]
    topic: String,
    /// Release at most this many a second
    #[arg(
        long,
        value_name = "N",
        required_unless_present = "off",
        value_parser = clap::value_parser!(u32).range(1..=1_000_000)
    )]
    per_second: Option<u32>,
    /// Lift the limit
    #[arg(long, conflicts_with = "per_second")]
    off: bool,
}

impl PauseArgs {
    fn into_request(self, paused: bool) -> SetBrake {
        match self.level {
            Some(lane) => SetBrake::PauseLane { lane, paused },
            None => SetBrake::PauseTopic { topic: self.topic.unwrap_or_default(), paused },
        }
    }
}

/// Holds back the messages of a topic or a level.
pub fn pause(options: &GlobalOptions, args: PauseArgs) -> Result<()> {
    set_brake(options, &args.into_request(true))
}

/// Ends a pause.
pub fn resume(options: &GlobalOptions, args: PauseArgs) -> Result<()> {
    set_brake(options, &args.into_request(false))
}

/// Sets a topic's throttle. With `--off` there is no rate, and zero lifts it.
pub fn throttle(options: &GlobalOptions, ThrottleArgs { topic, per_second, .. }: ThrottleArgs) -> Result<()> {
    set_brake(options, &SetBrake::Throttle { topic, per_second: per_second.unwrap_or(0) })
}

fn set_brake(options: &GlobalOptions, change: &SetBrake) -> Result<()> {
    let topic = match change {
        SetBrake::PauseLane { .. } => None,
        SetBrake::PauseTopic { topic, .. } | SetBrake::Throttle { topic, .. } => Some(topic.as_str()),
    };
    let mut brokers = BrokerConnections::open(options, topic)?;
    for brake in brokers.ask_each(|broker| Ok(broker.client.call_json(request::BRAKE, change)?))? {
        options.print(&brake, |brake| brake.label(" ", describe(change, &brake.value)))?;
    }
    brokers.finish(options)
}

fn describe(change: &SetBrake, brake: &BrakeSet) -> String {
    let state = match (brake.paused, brake.per_second) {
        (true, None) => "paused".into(),
        (true, Some(rate)) => format!("paused, and will release {rate} a second when it is resumed"),
        (false, Some(rate)) => format!("releasing up to {rate} a second"),
        (false, None) => "releasing freely".into(),
    };
    let count = message_count(brake.held);
    let mut text = match change {
        SetBrake::PauseLane { lane, .. } => format!("Level {lane} is {state}, with {count} pending."),
        SetBrake::PauseTopic { topic, .. } | SetBrake::Throttle { topic, .. } => {
            format!("The topic {topic} is {state}, with {count} held back.")
        }
    };
    if !brake.changed {
        text += " Nothing changed.";
    }
    if matches!(change, SetBrake::PauseTopic { paused: true, topic } if group_of(topic).is_none()) {
        text += "\nRetries go on. To hold a group's too, pause its %RETRY% topic.";
    }
    text
}
