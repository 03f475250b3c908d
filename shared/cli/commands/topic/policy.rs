//! The options that give a topic its quotas and its retention.

use anyhow::{Context, Result, ensure};
use duemq_admin::time_input::parse_delay;
use duemq_host::config::size_within;
use duemq_model::limits;
use duemq_model::state::{TopicPolicy, TopicRetention};

const DEFAULT: &str = "default";

/// A quota as a `TopicPolicy` has it: `None` for the broker's default, and 0 for no limit.
#[derive(Clone, Copy)]
struct QuotaArg(Option<u64>);

#[derive(clap::Args)]
#[command(next_help_heading = "Quotas and retention. A quota can also be `none`, and each can be `default`")]
pub struct PolicyArgs {
    /// The most messages that may be pending
    #[arg(long, value_name = "N", value_parser = parse_count)]
    max_pending: Option<QuotaArg>,
    /// The most that its pending and retained messages may take: 500M, 20G
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_bytes: Option<QuotaArg>,
    /// The longest delay of a send, by a level or a timer: 2h, 30d
    #[arg(long, value_name = "SPAN", value_parser = parse_span)]
    max_delay: Option<QuotaArg>,
    /// The most messages that may be sent in a second
    #[arg(long, value_name = "N", value_parser = parse_count)]
    max_sends_per_second: Option<QuotaArg>,
    /// How long a released message is kept: 6h, 30d, or `until-read` by every group
    #[arg(long, value_name = "SPAN", value_parser = parse_retention)]
    retention: Option<TopicRetention>,
}

impl PolicyArgs {
    pub fn is_empty(&self) -> bool {
        let quotas = [self.max_pending, self.max_bytes, self.max_delay, self.max_sends_per_second];
        quotas.iter().all(Option::is_none) && self.retention.is_none()
    }

    /// `old`, with what is given in its place.
    pub fn applied_to(&self, old: TopicPolicy) -> TopicPolicy {
        let choose = |given: Option<QuotaArg>, old| given.map_or(old, |QuotaArg(given)| given);
        TopicPolicy {
            max_pending: choose(self.max_pending, old.max_pending),
            max_bytes: choose(self.max_bytes, old.max_bytes),
            max_delay_ms: choose(self.max_delay, old.max_delay_ms),
            max_sends_per_second: choose(self.max_sends_per_second, old.max_sends_per_second),
            retention: self.retention.unwrap_or(old.retention),
        }
    }
}

fn parse_quota(text: &str, parse: impl Fn(&str) -> Result<u64>) -> Result<QuotaArg> {
    match text {
        DEFAULT => Ok(QuotaArg(None)),
        "none" => Ok(QuotaArg(Some(0))),
        _ => {
            let quota = parse(text)?;
            ensure!(quota > 0, "write `none` for no limit, or close the topic with --writable false");
            Ok(QuotaArg(Some(quota)))
        }
    }
}

fn parse_count(text: &str) -> Result<QuotaArg> {
    parse_quota(text, |text| {
        let count = text.parse().ok().filter(|&count| count <= limits::QUOTA);
        count.with_context(|| format!("write a number up to {}, `none` or `default`", limits::QUOTA))
    })
}

fn parse_size(text: &str) -> Result<QuotaArg> {
    parse_quota(text, size_within(0..=limits::QUOTA))
}

fn parse_span(text: &str) -> Result<QuotaArg> {
    parse_quota(text, |text| Ok(parse_delay(text)?.unsigned_abs()))
}

fn parse_retention(text: &str) -> Result<TopicRetention> {
    Ok(match text {
        DEFAULT => TopicRetention::Default,
        "until-read" => TopicRetention::UntilRead,
        _ => {
            let millis = parse_delay(text)
                .ok()
                .context("write a span such as 6h or 30d, `until-read` or `default`")?;
            TopicRetention::Millis(millis.unsigned_abs())
        }
    })
}
