//! Reading `plain_acl.yml`. No error repeats a line of it, since that may hold a secret.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use duemq_model::access::{Account, Addresses, LOCAL_KEY, Perm, Perms, Rules, Secret};
use duemq_model::limits;
use duemq_model::names::{check_name, group_of};
use serde::Deserialize;
use serde::de::IgnoredAny;

const SHORTEST_KEY: usize = 7;
const LONGEST_KEY: usize = 256;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    global_white_remote_addresses: Option<List>,
    accounts: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    access_key: Option<String>,
    secret_key: Option<String>,
    white_remote_address: Option<List>,
    admin: Option<bool>,
    default_topic_perm: Option<List>,
    default_group_perm: Option<List>,
    topic_perms: Option<List>,
    group_perms: Option<List>,
}

/// People write one value where RocketMQ's sample has a list, and a list where it has one value.
#[derive(Deserialize)]
#[serde(untagged)]
enum List {
    One(String),
    Many(Vec<Option<String>>),
}

/// Without the items that are left empty.
fn items(list: Option<List>) -> Vec<String> {
    match list {
        None => Vec::new(),
        Some(List::One(item)) => vec![item],
        Some(List::Many(items)) => items.into_iter().flatten().collect(),
    }
}

const FILE_KEYS: [&str; 3] = ["globalWhiteRemoteAddresses", "accounts", "dataVersion"];
const ENTRY_KEYS: [&str; 8] = [
    "accessKey",
    "secretKey",
    "whiteRemoteAddress",
    "admin",
    "defaultTopicPerm",
    "defaultGroupPerm",
    "topicPerms",
    "groupPerms",
];

type Keys = BTreeMap<String, IgnoredAny>;

#[derive(Deserialize)]
struct KeysOfEntries {
    accounts: Option<Vec<Keys>>,
}

pub fn parse_acl(bytes: &[u8]) -> Result<Rules> {
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_garbled, "save the file as UTF-8");
    let file: File = yaml(&text)?;
    // A misspelt list of denials would otherwise deny nothing.
    check_keys(&yaml(&text)?, &FILE_KEYS)?;
    let keys = yaml::<KeysOfEntries>(&text)?.accounts.unwrap_or_default();
    let mut rules = Rules::default();
    for text in items(file.global_white_remote_addresses) {
        rules.trusted.add(&text).context("globalWhiteRemoteAddresses")?;
    }
    for ((entry, keys), number) in file.accounts.into_iter().flatten().zip(keys).zip(1..) {
        let account = check_keys(&keys, &ENTRY_KEYS)
            .and_then(|()| account(entry))
            .with_context(|| format!("account {number}"))?;
        let key = account.key.clone();
        ensure!(
            rules.accounts.insert(key.clone(), Arc::new(account)).is_none(),
            "two accounts have the accessKey {key:?}"
        );
    }
    ensure!(
        !rules.accounts.is_empty() || !rules.trusted.texts.is_empty(),
        "it has no accounts, and so would let nobody in"
    );
    Ok(rules)
}

fn yaml<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_saphyr::from_str(text).map_err(|error| match error.location() {
        Some(place) => anyhow!(
            "line {}: this is not what plain_acl.yml has here; indent with spaces, write `key: value` once for each key, and quote a value that starts with *, !, & or @",
            place.line()
        ),
        None => anyhow!("it is not one YAML document with a list of accounts"),
    })
}

fn check_keys(found: &Keys, known: &[&str]) -> Result<()> {
    let Some(unknown) = found.keys().find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
    match known.iter().find(|key| strsim::osa_distance(key, unknown) <= 2) {
        Some(meant) => bail!("a key is misspelt, and should be {meant}"),
        None => bail!("it has a key that is none of {}", known.join(", ")),
    }
}

fn account(entry: Entry) -> Result<Account> {
    let key_of = |name: &str, text: Option<String>| {
        let is_plain = |text: &String| {
            (SHORTEST_KEY..=LONGEST_KEY).contains(&text.len()) && !text.contains(char::is_control)
        };
        text.filter(is_plain)
            .with_context(|| format!("it needs its {name}, of {SHORTEST_KEY} to {LONGEST_KEY} characters"))
    };
    let (key, secret) = (key_of("accessKey", entry.access_key)?, key_of("secretKey", entry.secret_key)?);
    ensure!(!key.starts_with(LOCAL_KEY), "an accessKey that starts with {LOCAL_KEY} is the broker's own");
    let mut addresses = Addresses::default();
    for text in items(entry.white_remote_address) {
        addresses.add(&text).context("whiteRemoteAddress")?;
    }
    Ok(Account {
        key,
        secret: Secret::new(secret),
        addresses,
        is_admin: entry.admin.unwrap_or(false),
        topics: perms("topic", entry.default_topic_perm, entry.topic_perms)?,
        groups: perms("group", entry.default_group_perm, entry.group_perms)?,
    })
}

fn perms(kind: &'static str, default: Option<List>, lines: Option<List>) -> Result<Perms> {
    let mut perms = Perms { default: perm(&items(default).join("|"))?, ..Perms::default() };
    let lines = items(lines);
    // `mqadmin updateAclConfig` takes them with commas between them, and no name has a comma.
    for line in lines.iter().flat_map(|line| line.split(',')).filter(|line| !line.trim().is_empty()) {
        let (name, text) =
            line.split_once('=').with_context(|| format!("each of {kind}Perms is written name=PUB|SUB"))?;
        let (name, perm) = (name.trim(), perm(text)?);
        check_name(kind, name, limits::GROUP_NAME)?;
        ensure!(group_of(name).is_none(), "{name} goes by its group: list that under groupPerms");
        let earlier = perms.listed.insert(name.into(), perm);
        ensure!(
            earlier.is_none_or(|earlier| earlier == perm),
            "the {kind} {name} has two different permissions"
        );
    }
    Ok(perms)
}

/// RocketMQ would take any other word for `DENY`, which its writer did not mean.
fn perm(text: &str) -> Result<Perm> {
    Ok(match text.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        ["DENY" | ""] => Perm::DENY,
        ["PUB"] => Perm::PUB,
        ["SUB"] => Perm::SUB,
        ["PUB", "SUB"] | ["SUB", "PUB"] => Perm::BOTH,
        _ => bail!("a permission is PUB, SUB, PUB|SUB or DENY, in capitals"),
    })
}
