//! `duemq acl show`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use duemq_host::acl::parse_acl;
use duemq_host::process::Runtime;
use duemq_host::storage::FileSystem;
use duemq_model::access::{Account, Perms};
use duemq_model::link::Role;
use duemq_store::side_file;
use serde::Serialize;

use crate::context::Options;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print who may do what, by the rules in force. It prints no secret
    Show,
}

#[derive(Serialize)]
struct Row {
    /// Absent for the addresses from which anything goes.
    access_key: Option<String>,
    admin: bool,
    may_do_anything: bool,
    /// From these, no signature is needed.
    addresses: Vec<String>,
    topics: Shown,
    groups: Shown,
}

#[derive(Serialize)]
struct Shown {
    listed: BTreeMap<String, String>,
    default: String,
}

pub fn run(options: &Options, Command::Show: &Command) -> Result<()> {
    let config = options.config()?;
    let (runtime, in_file) = (Runtime::of_store(&config.store), config.security.read_rules());
    let runs = runtime.watch(Role::Ingest).is_some_and(|ingest| ingest.owner_is_alive());
    let rules = match (
        in_file,
        side_file::read::<Vec<Vec<u8>>>(&FileSystem, &runtime.last_good("ACL")).filter(|_| runs),
    ) {
        (Err(error), Some(in_force)) => {
            eprintln!(
                "The broker goes by its last good rules, which follow: {}",
                duemq_host::process::printable(&format!("{error:#}"))
            );
            parse_acl(&in_force.concat())?
        }
        (in_file, _) => in_file?.context("aclEnable is not true, so every client may do anything")?,
    };
    let trusted = (!rules.trusted.texts.is_empty()).then(|| Row {
        access_key: None,
        ..Row::of(&Account { addresses: rules.trusted.clone(), ..Account::unrestricted("") })
    });
    let rows: Vec<_> =
        trusted.into_iter().chain(rules.accounts.values().map(|account| Row::of(account))).collect();
    options.print_table(
        &rows,
        &["ACCOUNT", "ADMIN", "TOPICS", "GROUPS", "UNSIGNED FROM"],
        &[0, 1, 2, 3, 4],
        |row| {
            let perms = |shown: &Shown| match row.may_do_anything {
                true => "all".into(),
                false => {
                    shown.listed.iter().map(|(name, perm)| format!("{name}={perm}, ")).collect::<String>()
                        + "others="
                        + &shown.default
                }
            };
            let (account, admin) =
                (row.access_key.as_deref().unwrap_or("(anyone)"), if row.admin { "yes" } else { "no" });
            vec![
                account.into(),
                admin.into(),
                perms(&row.topics),
                perms(&row.groups),
                row.addresses.join(", "),
            ]
        },
    )
}

impl Row {
    fn of(account: &Account) -> Row {
        let show = |perms: &Perms| Shown {
            listed: perms.listed.iter().map(|(name, perm)| (name.clone(), perm.to_string())).collect(),
            default: if account.may_do_anything() { duemq_model::access::Perm::BOTH } else { perms.default }
                .to_string(),
        };
        Row {
            access_key: Some(account.key.clone()),
            admin: account.is_admin,
            may_do_anything: account.may_do_anything(),
            addresses: account.addresses.texts.clone(),
            topics: show(&account.topics),
            groups: show(&account.groups),
        }
    }
}
