//! What all commands share: finding the broker, and printing.

use std::io::{self, IsTerminal, Read, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use comfy_table::{CellAlignment, Table, presets};
use duemq_client::{Client, Dialer, succeeded};
use duemq_host::config::{Config, ConfigSource};
use duemq_host::process::{Location, Runtime, printable};
use duemq_model::link::Role;
use duemq_model::record::Message;
use duemq_model::units::Time;
use duemq_remoting::codes::result;
use duemq_remoting::frame::Kind;
use duemq_remoting::message::unpacked;
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub location: Location,
    /// Print JSON, one object on each line
    #[arg(long, global = true)]
    pub json: bool,
    /// Ask every duemq broker that these name servers know. For why, pending, cancel, reschedule, pause, resume, throttle, levels and doctor
    #[arg(short, long, global = true, value_name = "HOST:PORT;…", help_heading = "Several brokers")]
    pub namesrv: Option<String>,
    /// Only this cluster's brokers
    #[arg(long, global = true, value_name = "NAME", requires = "namesrv", help_heading = "Several brokers")]
    pub cluster: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write the output: {0}")]
pub struct OutputFailed(pub io::Error);

impl Options {
    pub fn config_file(&self) -> Result<Config> {
        Config::load(self.location.config.as_deref())
    }

    /// A running broker goes by its file as it was at the start, so later edits don't count here either.
    pub fn config(&self) -> Result<Config> {
        self.source()?.parse()
    }

    pub fn source(&self) -> Result<ConfigSource> {
        let source = ConfigSource::read(self.location.config.as_deref())?;
        let runtimes = Runtime::from_env().map_or_else(Runtime::all_of_this_user, |runtime| vec![runtime]);
        let running = runtimes
            .iter()
            .filter(|runtime| runtime.watch(Role::Ingest).is_some_and(|ingest| ingest.owner_is_alive()));
        let mut with_this_file = running
            .filter_map(Runtime::settings)
            .filter(|running| running.path.is_some() && running.path == source.path);
        Ok(with_this_file.next().unwrap_or(source))
    }

    /// How a command that is suggested to the user begins.
    pub fn command(&self) -> String {
        match &self.location.config {
            Some(path) => format!("duemq -c {}", quoted(&path.to_string_lossy())),
            None => "duemq".into(),
        }
    }

    /// An object for each of `values`, or one table of their `row`s.
    pub fn print_table<T: Serialize>(
        &self,
        values: &[T],
        header: &[&str],
        left: &[usize],
        row: impl Fn(&T) -> Vec<String>,
    ) -> Result<()> {
        if self.json || values.is_empty() {
            return values.iter().try_for_each(|value| self.print(value, |_| String::new()));
        }
        self.print(&(), |()| {
            table(
                header,
                left,
                values.iter().map(|value| row(value).iter().map(|cell| printable(cell)).collect()),
            )
        })
    }

    /// Prints `value` for programs or `text` for people.
    pub fn print<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        let line = if self.json { serde_json::to_string(value)? } else { text(value) };
        Ok(writeln!(io::stdout(), "{line}").map_err(OutputFailed)?)
    }
}

pub fn connect(config: &Config) -> Result<Client> {
    connect_as(config, &user())
}

/// `user` is for the audit.
pub fn connect_as(config: &Config, user: &str) -> Result<Client> {
    let address = config.network.local();
    Dialer::local(config, user)?.dial_at(&config.network.host(), address).map_err(|error| {
        match error.kind() {
            io::ErrorKind::ConnectionRefused => {
                anyhow!("no broker answers at {address}; `duemq up` or systemd starts one: {error}")
            }
            _ => anyhow!("cannot reach the broker at {address}: {error}"),
        }
    })
}

/// Who runs this command.
pub fn user() -> String {
    let name = ["SUDO_USER", "USER"].into_iter().find_map(|variable| std::env::var(variable).ok());
    name.unwrap_or_else(|| nix::unistd::getuid().to_string())
}

/// Makes duemq's own requests all at once. One that finds the broker busy has changed nothing, and is made again for a while.
pub fn ask_each<T: DeserializeOwned>(
    client: &mut Client,
    code: i32,
    bodies: &[impl Serialize],
) -> Result<Vec<T>> {
    const PATIENCE: Duration = Duration::from_secs(3);
    let bodies = bodies.iter().map(serde_json::to_vec).collect::<Result<Vec<_>, _>>()?;
    let (posted, started): (Vec<_>, _) =
        (bodies.iter().map(|body| client.post(Kind::Request, code, &[], body)).collect(), Instant::now());
    let answer = |(opaque, body): (i32, Vec<u8>)| {
        let mut reply = client.reply_to(opaque)?;
        while reply.code == result::BUSY && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(20));
            let opaque = client.post(Kind::Request, code, &[], &body);
            reply = client.reply_to(opaque)?;
        }
        Ok(succeeded(reply)?.json_body()?)
    };
    posted.into_iter().zip(bodies).map(answer).collect()
}

/// A connection that was open before may have been closed for its silence meanwhile.
pub fn confirm(what: &str) -> Result<()> {
    ensure!(io::stdin().is_terminal(), "this would {what}: add --yes to do it");
    eprint!("This will {what}. Go on? [y/N] ");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was changed");
    Ok(())
}

/// As one word for a shell.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into()
}

/// Up to `most` bytes of a body as its producer wrote it, or as it is stored if it cannot be unpacked.
pub fn body_of(message: &Message, most: u64) -> Vec<u8> {
    let mut plain = Vec::new();
    match unpacked(message.sys_flag, message.body).and_then(|body| body.take(most).read_to_end(&mut plain)) {
        Ok(_) => plain,
        Err(_) => message.body[..message.body.len().min(most as usize)].into(),
    }
}

/// A message's business keys, from its `KEYS` property. Only a space parts them, as in the index.
pub fn key_list(keys: Option<&str>) -> Vec<String> {
    keys.unwrap_or_default().split(' ').filter(|key| !key.is_empty()).map(String::from).collect()
}

pub fn messages(count: u64) -> String {
    format!("{count} message{}", plural(count))
}

pub fn plural(count: u64) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// The columns numbered in `left` hold words. The others hold numbers.
pub fn table(header: &[&str], left: &[usize], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (number, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 1));
        column.set_cell_alignment(if left.contains(&number) {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt()
}

/// In this host's zone, with its UTC offset. Every option that takes a time reads it back.
pub fn local_time(time: Time) -> String {
    match jiff::Timestamp::from_microsecond(time.0) {
        Ok(time) => time
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .strftime("%Y-%m-%d %H:%M:%S%.3f%:z")
            .to_string(),
        Err(_) => time.to_string(),
    }
}

/// To about three digits.
pub fn span(span: Duration) -> String {
    match span.as_secs() {
        0 => format!("{:.1} ms", span.as_secs_f64() * 1000.0),
        1..60 => format!("{:.1} s", span.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ 3600..86_400 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub fn millis(millis: f64) -> String {
    span(Duration::from_secs_f64(millis.max(0.0) / 1000.0))
}
