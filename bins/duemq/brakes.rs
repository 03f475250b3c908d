//! `duemq pause`, `duemq resume` and `duemq throttle`.

use anyhow::Result;
use duemq_model::admin::{BrakeSet, SetBrake};
use duemq_model::lane::Lane;
use duemq_model::names::group_of;
use duemq_remoting::codes::request;

use crate::context::{Options, messages};
use crate::fleet::Fleet;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Scope {
    /// The delayed messages of this topic
    #[arg(short, long)]
    topic: Option<String>,
    /// The messages of this level, or with `timer`, the timers
    #[arg(long, value_name = "N")]
    level: Option<Lane>,
}

#[derive(clap::Args)]
pub struct Throttle {
    /// The topic whose delayed messages are to be spaced out
    #[arg(short, long)]
    topic: String,
    /// Release at most this many a second
    #[arg(long, value_name = "N", required_unless_present = "off", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    per_second: Option<u32>,
    /// Lift the limit
    #[arg(long, conflicts_with = "per_second")]
    off: bool,
}

pub fn pause(options: &Options, scope: Scope, paused: bool) -> Result<()> {
    let request = match scope.level {
        Some(lane) => SetBrake::PauseLane { lane, paused },
        None => SetBrake::PauseTopic { topic: scope.topic.unwrap_or_default(), paused },
    };
    set(options, &request)
}

pub fn throttle(options: &Options, Throttle { topic, per_second, .. }: Throttle) -> Result<()> {
    set(options, &SetBrake::Throttle { topic, per_second: per_second.unwrap_or(0) })
}

fn set(options: &Options, request: &SetBrake) -> Result<()> {
    let topic = match request {
        SetBrake::PauseLane { .. } => None,
        SetBrake::PauseTopic { topic, .. } | SetBrake::Throttle { topic, .. } => Some(topic.as_str()),
    };
    let mut fleet = Fleet::reach(options, topic)?;
    for set in fleet.each(|member| Ok(member.client.call_json(request::BRAKE, request)?))? {
        options.print(&set, |set| set.label(" ", describe(request, &set.value)))?;
    }
    fleet.finish(options)
}

fn describe(request: &SetBrake, set: &BrakeSet) -> String {
    let (what, waiting) = match request {
        SetBrake::PauseLane { lane, .. } => (format!("Level {lane}"), "pending"),
        SetBrake::PauseTopic { topic, .. } | SetBrake::Throttle { topic, .. } => {
            (format!("The topic {topic}"), "held back")
        }
    };
    let state = match (set.paused, set.per_second) {
        (true, None) => "paused".into(),
        (true, Some(rate)) => format!("paused, and will release {rate} a second when it is resumed"),
        (false, Some(rate)) => format!("releasing up to {rate} a second"),
        (false, None) => "releasing freely".into(),
    };
    let already = if set.changed { "" } else { " Nothing changed." };
    let spared = match request {
        SetBrake::PauseTopic { paused: true, topic } if group_of(topic).is_none() => {
            "\nRetries go on. To hold a group's too, pause its %RETRY% topic."
        }
        _ => "",
    };
    format!("{what} is {state}, with {} {waiting}.{already}{spared}", messages(set.held))
}
