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

const MIN_KEY_LEN: usize = 7;
const MAX_KEY_LEN: usize = 256;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AclFile {
    global_white_remote_addresses: Option<OneOrMany>,
    accounts: Option<Vec<AccountEntry>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AccountEntry {
    access_key: Option<String>,
    secret_key: Option<String>,
    white_remote_address: Option<OneOrMany>,
    admin: Option<bool>,
    default_topic_perm: Option<OneOrMany>,
    default_group_perm: Option<OneOrMany>,
    topic_perms: Option<OneOrMany>,
    group_perms: Option<OneOrMany>,
}

/// People write one value where RocketMQ's sample has a list, and a list where it has one value.
#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(String),
    Many(Vec<Option<String>>),
}

/// The items of a list, without those that are left empty.
fn items(list: Option<OneOrMany>) -> Vec<String> {
    match list {
        None => Vec::new(),
        Some(OneOrMany::One(item)) => vec![item],
        Some(OneOrMany::Many(items)) => items.into_iter().flatten().collect(),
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

/// The keys of a mapping. The file is parsed a second time for them, because serde's own error for an unknown
/// key would quote it, and a line that lacks its colon could put a secret there.
type KeySet = BTreeMap<String, IgnoredAny>;

#[derive(Deserialize)]
struct AccountKeySets {
    accounts: Option<Vec<KeySet>>,
}

/// Reads the contents of an ACL file.
pub fn parse_acl(bytes: &[u8]) -> Result<Rules> {
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!is_garbled, "save the file as UTF-8");
    let file: AclFile = parse_yaml(&text)?;
    // A misspelt list of denials would otherwise deny nothing.
    check_keys(&parse_yaml(&text)?, &FILE_KEYS)?;
    let key_sets = parse_yaml::<AccountKeySets>(&text)?.accounts.unwrap_or_default();
    let mut rules = Rules::default();
    for text in items(file.global_white_remote_addresses) {
        rules.trusted.add(&text).context("globalWhiteRemoteAddresses")?;
    }
    for ((entry, keys), number) in file.accounts.into_iter().flatten().zip(key_sets).zip(1..) {
        let account = check_keys(&keys, &ENTRY_KEYS)
            .and_then(|()| parse_account(entry))
            .with_context(|| format!("account {number}"))?;
        let key = account.key.clone();
        ensure!(!rules.accounts.contains_key(&key), "two accounts have the accessKey {key:?}");
        rules.accounts.insert(key, Arc::new(account));
    }
    ensure!(
        !rules.accounts.is_empty() || !rules.trusted.texts.is_empty(),
        "it has no accounts, and so would let nobody in"
    );
    Ok(rules)
}

fn parse_yaml<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_saphyr::from_str(text).map_err(|error| match error.location() {
        Some(place) => anyhow!(
            "line {}: this is not what plain_acl.yml has here; indent with spaces, \
             write `key: value` once for each key, and quote a value that starts with *, !, & or @",
            place.line()
        ),
        None => anyhow!("it is not one YAML document with a list of accounts"),
    })
}

fn check_keys(found: &KeySet, known: &[&str]) -> Result<()> {
    let Some(unknown) = found.keys().find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
    match known.iter().find(|key| strsim::osa_distance(key, unknown) <= 2) {
        Some(meant) => bail!("a key is misspelt, and should be {meant}"),
        None => bail!("it has a key that is none of {}", known.join(", ")),
    }
}

fn parse_account(entry: AccountEntry) -> Result<Account> {
    let key_of = |name: &str, text: Option<String>| {
        let is_plain = |text: &String| {
            (MIN_KEY_LEN..=MAX_KEY_LEN).contains(&text.len()) && !text.contains(char::is_control)
        };
        text.filter(is_plain)
            .with_context(|| format!("it needs its {name}, of {MIN_KEY_LEN} to {MAX_KEY_LEN} characters"))
    };
    let key = key_of("accessKey", entry.access_key)?;
    let secret = key_of("secretKey", entry.secret_key)?;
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
        topics: parse_perms("topic", entry.default_topic_perm, entry.topic_perms)?,
        groups: parse_perms("group", entry.default_group_perm, entry.group_perms)?,
    })
}

fn parse_perms(kind: &'static str, default: Option<OneOrMany>, lines: Option<OneOrMany>) -> Result<Perms> {
    let mut perms = Perms { default: parse_perm(&items(default).join("|"))?, ..Perms::default() };
    let lines = items(lines);
    // `mqadmin updateAclConfig` takes them with commas between them, and no name has a comma.
    for line in lines.iter().flat_map(|line| line.split(',')).filter(|line| !line.trim().is_empty()) {
        let (name, text) =
            line.split_once('=').with_context(|| format!("each of {kind}Perms is written name=PUB|SUB"))?;
        let name = name.trim();
        let perm = parse_perm(text)?;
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
fn parse_perm(text: &str) -> Result<Perm> {
    Ok(match text.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        ["DENY" | ""] => Perm::DENY,
        ["PUB"] => Perm::PUB,
        ["SUB"] => Perm::SUB,
        ["PUB", "SUB"] | ["SUB", "PUB"] => Perm::BOTH,
        _ => bail!("a permission is PUB, SUB, PUB|SUB or DENY, in capitals"),
    })
}
