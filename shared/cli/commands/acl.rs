//! `duemq acl show`: who may do what.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use duemq_admin::local::is_ingest_alive;
use duemq_host::acl::parse_acl;
use duemq_host::config::Config;
use duemq_host::process::{Runtime, printable};
use duemq_host::storage::FileSystem;
use duemq_model::access::{Account, Perm, Perms, Rules};
use duemq_store::side_file;
use serde::Serialize;

use crate::options::GlobalOptions;
use crate::table::Column::{self, Left};
use crate::table::yes_or_no;

const COLUMNS: [Column; 5] =
    [Left("ACCOUNT"), Left("ADMIN"), Left("TOPICS"), Left("GROUPS"), Left("UNSIGNED FROM")];

/// The subcommands of `duemq acl`.
#[derive(clap::Subcommand)]
pub enum AclCommand {
    /// Print who may do what, by the rules in force. It prints no secret
    Show,
}

/// One account, without its secret.
#[derive(Serialize)]
struct AccountRow {
    /// Absent for the addresses from which anything goes.
    access_key: Option<String>,
    admin: bool,
    may_do_anything: bool,
    /// The addresses from which no signature is needed.
    addresses: Vec<String>,
    topics: PermissionsRow,
    groups: PermissionsRow,
}

/// An account's permissions on topics, or on groups.
#[derive(Serialize)]
struct PermissionsRow {
    listed: BTreeMap<String, String>,
    /// The permission on all that are not listed.
    default: String,
}

/// Prints the rules in force.
pub fn run(options: &GlobalOptions, AclCommand::Show: &AclCommand) -> Result<()> {
    let rules = rules_in_force(&options.config()?)?;
    let mut rows = Vec::new();
    if !rules.trusted.texts.is_empty() {
        let anyone = Account { addresses: rules.trusted.clone(), ..Account::unrestricted("") };
        rows.push(AccountRow { access_key: None, ..AccountRow::of(&anyone) });
    }
    rows.extend(rules.accounts.values().map(|account| AccountRow::of(account)));
    options.print_table(&rows, &COLUMNS, AccountRow::cells)
}

/// The rules in the file, or if that is broken, the last good ones of a running broker.
fn rules_in_force(config: &Config) -> Result<Rules> {
    let error = match config.security.read_rules() {
        Ok(rules) => return rules.context("aclEnable is not true, so every client may do anything"),
        Err(error) => error,
    };
    let runtime = Runtime::of_store(&config.store);
    let last_good = side_file::read::<Vec<Vec<u8>>>(&FileSystem, &runtime.last_good("ACL"));
    let Some(last_good) = last_good.filter(|_| is_ingest_alive(&runtime)) else { return Err(error) };
    eprintln!("The broker goes by its last good rules, which follow: {}", printable(&format!("{error:#}")));
    parse_acl(&last_good.concat())
}

impl AccountRow {
    fn of(account: &Account) -> AccountRow {
        let row_of = |perms: &Perms| {
            let default = if account.may_do_anything() { Perm::BOTH } else { perms.default };
            PermissionsRow {
                listed: perms.listed.iter().map(|(name, perm)| (name.clone(), perm.to_string())).collect(),
                default: default.to_string(),
            }
        };
        AccountRow {
            access_key: Some(account.key.clone()),
            admin: account.is_admin,
            may_do_anything: account.may_do_anything(),
            addresses: account.addresses.texts.clone(),
            topics: row_of(&account.topics),
            groups: row_of(&account.groups),
        }
    }

    fn cells(&self) -> Vec<String> {
        vec![
            self.access_key.as_deref().unwrap_or("(anyone)").into(),
            yes_or_no(self.admin),
            self.describe(&self.topics),
            self.describe(&self.groups),
            self.addresses.join(", "),
        ]
    }

    fn describe(&self, permissions: &PermissionsRow) -> String {
        if self.may_do_anything {
            return "all".into();
        }
        let listed: String =
            permissions.listed.iter().map(|(name, perm)| format!("{name}={perm}, ")).collect();
        format!("{listed}others={}", permissions.default)
    }
}
