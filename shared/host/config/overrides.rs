//! The settings that come from the environment and from `--set`, and so overrule the file.

use std::ffi::OsString;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::keys::{self, VARIABLE_PREFIX, variable_of};
use super::{foreign, values};

/// The variable in which `duemq up` hands its `--set` arguments to its processes, as a JSON list.
/// Other users can read a process's arguments, and not its environment.
pub const SET_ARGUMENTS_VARIABLE: &str = "DUEMQ_SET_ARGUMENTS";
/// RocketMQ's variable for the name servers, which is the default of `namesrvAddr`.
pub const NAME_SERVERS_VARIABLE: &str = "NAMESRV_ADDR";
/// The longest value of a variable or of a `--set`, in bytes.
pub const MAX_OVERRIDE_BYTES: usize = 4096;

/// duemq's variables that are not settings, without the prefix.
const OTHER_VARIABLES: [&str; 10] = [
    "ACCESS_KEY",
    "CONF",
    "DIRTY_BYTES",
    "DIRTY_RATIO",
    "LISTEN_FDS",
    "LOG",
    "RUNTIME_DIR",
    "SECRET_KEY",
    "SET_ARGUMENTS",
    "SUPERVISOR",
];

/// Where a value was given. Each kind overrules those above it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    /// RocketMQ's variable `NAMESRV_ADDR`.
    NameServersVariable,
    /// A line of the file.
    Line(usize),
    /// The environment variable of this name.
    Variable(String),
    /// An argument of `--set`.
    Argument,
    /// A request to the running broker.
    Request,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Origin::NameServersVariable => out.write_str(NAME_SERVERS_VARIABLE),
            Origin::Line(number) => write!(out, "line {number}"),
            Origin::Variable(name) => out.write_str(name),
            Origin::Argument => out.write_str("--set"),
            Origin::Request => out.write_str("the request"),
        }
    }
}

/// One value that is not from the file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub key: String,
    pub value: String,
    pub origin: Origin,
}

impl Override {
    pub fn is_secret(&self) -> bool {
        keys::SECRETS.contains(&self.key.as_str())
    }
}

/// The value is left out, as it may be a secret.
impl fmt::Debug for Override {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} from {}", self.key, self.origin)
    }
}

/// All that a broker is told outside its file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Overrides {
    /// Of two values for one key with the same origin, the later counts.
    pub values: Vec<Override>,
    /// What was given and has no effect.
    pub warnings: Vec<String>,
}

impl Overrides {
    /// Reads this process's environment, with the `--set` arguments that `duemq up` has handed down.
    pub fn from_env() -> Result<Overrides> {
        let mut overrides = Overrides::from_variables(std::env::vars_os())?;
        overrides.add_arguments(&inherited_arguments()?)?;
        Ok(overrides)
    }

    pub(super) fn from_variables(variables: impl Iterator<Item = (OsString, OsString)>) -> Result<Overrides> {
        let mut overrides = Overrides::default();
        for (name, value) in variables {
            overrides.add_variable(&name.to_string_lossy(), value.to_string_lossy().trim())?;
        }
        overrides.warnings.sort();
        Ok(overrides)
    }

    fn add_variable(&mut self, name: &str, value: &str) -> Result<()> {
        let in_upper_case = name.to_ascii_uppercase();
        let Some(rest) = in_upper_case.strip_prefix(VARIABLE_PREFIX) else { return Ok(()) };
        // Compose and Helm turn a value that is missing into an empty one.
        if value.is_empty() || OTHER_VARIABLES.contains(&rest) || is_service_link(rest, value) {
            return Ok(());
        }
        match keys::all().find(|key| foreign::letters_of(key) == foreign::letters_of(rest)) {
            Some(key) if variable_of(key) == name => self.add(key, value, Origin::Variable(name.into())),
            Some(key) => bail!("the variable {name} is spelled {}", variable_of(key)),
            None => {
                self.warnings.push(foreign::explain_variable(name, rest));
                Ok(())
            }
        }
    }

    /// Adds the arguments of `--set`, each of which is `key=value`.
    pub fn add_arguments(&mut self, arguments: &[String]) -> Result<()> {
        arguments.iter().try_for_each(|argument| self.add_argument(argument))
    }

    fn add_argument(&mut self, argument: &str) -> Result<()> {
        // An error repeats only the key, as what follows it may be a secret.
        let argument = argument.trim();
        let (key, rest) = argument.split_at(argument.find(|c| !keys::is_in_key(c)).unwrap_or(argument.len()));
        let value = rest.trim_start().strip_prefix('=').filter(|_| !key.is_empty());
        let value =
            value.with_context(|| format!("--set {key}: write key=value, such as listenPort=10911"))?;
        if keys::all().any(|known| known == key) {
            return self.add(key, value.trim(), Origin::Argument);
        }
        let warning = foreign::explain_argument(key).context(Origin::Argument)?;
        self.warnings.push(format!("--set: {warning}"));
        Ok(())
    }

    /// Adds what `other` has. Its values win among those of the same origin.
    pub fn extend(&mut self, other: Overrides) {
        self.values.extend(other.values);
        self.warnings.retain(|warning| !other.warnings.contains(warning));
        self.warnings.extend(other.warnings);
    }

    pub(super) fn add(&mut self, key: &str, value: &str, origin: Origin) -> Result<()> {
        ensure!(
            value.len() <= MAX_OVERRIDE_BYTES,
            "{origin}: {key} has more than {MAX_OVERRIDE_BYTES} bytes"
        );
        let key = if key == keys::OLD_SPELLING.0 { keys::OLD_SPELLING.1 } else { key };
        let mut value = value.to_string();
        // A relative path starts at the working directory, which a command in another terminal does not share.
        // One that is malformed stays as it is, and is refused with the other bad values.
        if keys::is_path(key) && !value.is_empty() && values::path(None)(&value).is_ok() {
            let path = std::path::absolute(&value).with_context(|| format!("{origin}: {key}"))?;
            value = values::path(None)(&path.to_string_lossy())?.to_string_lossy().into();
        }
        self.values.push(Override { key: key.into(), value, origin });
        Ok(())
    }
}

/// The `--set` arguments that this process was handed in its environment.
pub fn inherited_arguments() -> Result<Vec<String>> {
    let Ok(list) = std::env::var(SET_ARGUMENTS_VARIABLE) else { return Ok(Vec::new()) };
    let arguments = serde_json::from_str(&list).ok();
    arguments.with_context(|| format!("{SET_ARGUMENTS_VARIABLE} is for duemq's own processes: unset it"))
}

/// Whether the variable is one that Kubernetes or a Docker link makes for a service whose name starts with
/// `duemq`. One named `duemq-listen` gives `DUEMQ_LISTEN_PORT=tcp://10.0.0.7:10911`.
fn is_service_link(name: &str, value: &str) -> bool {
    let words = Vec::from_iter(name.split('_'));
    let is_link_word = |pair: &[&str]| match pair {
        ["SERVICE", "HOST" | "PORT"] | ["ENV", _] => true,
        ["PORT", number] => number.parse::<u16>().is_ok(),
        _ => false,
    };
    match words.last() {
        Some(&"PORT") if value.contains("://") => true,
        Some(&"NAME") if value.starts_with('/') => true,
        _ => words.windows(2).any(is_link_word),
    }
}
