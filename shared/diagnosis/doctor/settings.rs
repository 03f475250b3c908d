//! Settings that do not do what was meant.

use std::fs;
use std::net::{IpAddr, TcpListener};
use std::os::unix::fs::MetadataExt;

use duemq_admin::local::LocalBroker;
use duemq_admin::text::shell_quote;
use duemq_host::config::{ConfigSource, Origin, live};
use duemq_model::levels::LevelTable;
use duemq_model::metrics::Counter;

use super::finding::{DoctorCheck, Finding, Severity};
use crate::localized::{LocalizedText, localized};
use crate::view::StoreView;

/// The permission bits by which any user may read or write a file.
const OTHERS_READ_OR_WRITE: u32 = 0o006;

/// Checks the configuration file, the addresses, the secrets and the levels that producers ask for.
pub fn examine(broker: &LocalBroker, view: &StoreView) -> Vec<Finding> {
    let mut findings: Vec<_> =
        [config_file(broker, view), advertised_address(view)].into_iter().flatten().collect();
    findings.extend(open_ports(view));
    findings.extend(secrets(view));
    if let count @ 1.. = view.processes.total(Counter::Clamped) {
        let highest = view.state.levels().table.highest();
        let text = localized!(
            "{count} send{} asked for a level above {highest} and got that one. \
             The log names their producers. Correct those, or add levels at the end of the table.",
            "有 {count} 次发送请求的级别高于 {highest}，被改为该级别。日志中记录了这些生产者。请修正它们，\
             或在级别表末尾增加级别。",
            count
        );
        findings.push(DoctorCheck::ClampedLevels.finds(Severity::Warning, text, view.command("levels")));
    }
    findings
}

/// Checks the file as it is now, which the next start will read.
fn config_file(broker: &LocalBroker, view: &StoreView) -> Option<Finding> {
    match broker.next_source().and_then(|source| Ok((source.parse()?, source))) {
        Ok((config, source)) => given_levels(view, &config.levels, &place_of_levels(&source)),
        Err(error) => {
            let text = localized!(
                "The next start will not take broker.conf: {error:#}.",
                "下次启动时 broker.conf 无法加载：{error:#}。"
            );
            Some(DoctorCheck::ConfigFile.finds(Severity::Warning, text, view.command("check-config")))
        }
    }
}

/// Where the level table is given. If it is given nowhere, the file is the place for it.
fn place_of_levels(source: &ConfigSource) -> String {
    match source.origins(live::LEVELS).first() {
        Some(Origin::Variable(name)) => name.clone(),
        Some(Origin::Argument) => format!("--set {}", live::LEVELS),
        _ => "broker.conf".into(),
    }
}

fn given_levels(view: &StoreView, given: &LevelTable, place: &str) -> Option<Finding> {
    let stored = view.state.levels();
    let table = &stored.table;
    if given == table {
        return None;
    }
    let difference = localized!(
        "{place} has the levels \"{given}\", and the table in force is \"{table}\".",
        "{place} 中的级别是 \"{given}\"，而生效的级别表是 \"{table}\"。"
    );
    if *given == stored.file_accepted {
        let cause = localized!(
            "It was changed while the broker ran. Copy it to {place}.",
            "级别表是在运行时修改的，请把它写回 {place}。"
        );
        return Some(DoctorCheck::ConfigFile.finds(
            Severity::Note,
            difference.and(cause),
            view.command("levels"),
        ));
    }
    let cause =
        localized!("The edit is not applied. Undo it, or apply it.", "这项修改尚未生效。请撤销或应用它。");
    let remap = if given.extends(table) { "" } else { " --remap" };
    let command = view.command(format!("levels set{remap} {}", shell_quote(&given.to_string())));
    Some(DoctorCheck::ConfigFile.finds(Severity::Warning, difference.and(cause), command))
}

fn advertised_address(view: &StoreView) -> Option<Finding> {
    let network = &view.config.network;
    // Clients resolve a name for themselves, so what it means on this host says nothing about them.
    if network.host().parse::<IpAddr>().is_err() && network.bind.is_unspecified() {
        return None;
    }
    let text = match network.advertised() {
        Ok(advertised) => {
            let is_on_this_host = TcpListener::bind((advertised.ip(), 0)).is_ok();
            judge_address(network.bind, advertised.ip(), is_on_this_host)?
        }
        Err(error) => {
            localized!("Clients cannot be given an address: {error:#}.", "无法为客户端确定地址：{error:#}。")
        }
    };
    Some(DoctorCheck::Address.finds(Severity::Warning, text, view.command("check-config")))
}

/// Says why clients that dial `advertised` may not reach a broker that listens on `bind`.
fn judge_address(bind: IpAddr, advertised: IpAddr, is_on_this_host: bool) -> Option<LocalizedText> {
    let is_listened_on =
        bind == advertised || (bind.is_unspecified() && (bind.is_ipv6() || advertised.is_ipv4()));
    let fault = if advertised.is_loopback() && !bind.is_loopback() {
        localized!(
            "Clients are told to dial {advertised}, which on any other host is not this broker.",
            "客户端被告知连接 {advertised}，在其他主机上这个地址到不了本 Broker。"
        )
    } else if !is_on_this_host {
        localized!(
            "Clients are told to dial {advertised}, which is no address of this host. \
             That works only through NAT.",
            "客户端被告知连接 {advertised}，它不是本机地址，只有经过 NAT 才可用。"
        )
    } else if !is_listened_on {
        localized!(
            "Clients are told to dial {advertised}, and the broker listens on {bind} only.",
            "客户端被告知连接 {advertised}，而 Broker 只监听 {bind}。"
        )
    } else {
        return None;
    };
    Some(fault.and(localized!("Correct brokerIP1 or bindAddress.", "请修正 brokerIP1 或 bindAddress。")))
}

fn open_ports(view: &StoreView) -> Vec<Finding> {
    let config = &view.config;
    if config.security.acl_file.is_some() {
        return Vec::new();
    }
    let addresses =
        [Some(config.network.listen_addresses()[0]), config.console.address, config.gateway.address];
    let mut findings = Vec::new();
    for open in addresses.into_iter().flatten().filter(|address| !address.ip().is_loopback()) {
        let text = localized!(
            "{open} is open to the network, and there is no ACL. Set aclEnable, \
             or let a firewall admit only trusted hosts and leave this check out.",
            "{open} 对网络开放，且没有 ACL。请启用 aclEnable，或用防火墙只放行可信主机并忽略这项检查。"
        );
        let command = view.command("doctor --ignore open_port");
        findings.push(DoctorCheck::OpenPort.finds(Severity::Warning, text, command));
    }
    findings
}

fn secrets(view: &StoreView) -> Vec<Finding> {
    let security = &view.config.security;
    let mut findings = Vec::new();
    if let Err(error) = security.check_files() {
        let text = localized!(
            "The broker goes by the last good rules and certificate, and will not start again: {error:#}.",
            "Broker 正在使用上一份有效的规则和证书，且无法再次启动：{error:#}。"
        );
        findings.push(DoctorCheck::Secrets.finds(Severity::Warning, text, view.command("check-config")));
    }
    let files = [&security.acl_file, &security.tls.server.key, &security.tls.client.key];
    for path in files.into_iter().flatten() {
        if fs::metadata(path).is_ok_and(|file| file.mode() & OTHERS_READ_OR_WRITE != 0) {
            let path = path.display().to_string();
            let text = localized!(
                "{path} holds secrets, and is open to every user of this host.",
                "{path} 含有密钥，却对本机所有用户开放。"
            );
            let command = format!("chmod o= {}", shell_quote(&path));
            findings.push(DoctorCheck::Secrets.finds(Severity::Warning, text, command));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_reachable_if_it_is_ours_and_listened_on() {
        for (bind, advertised, is_on_this_host, fault) in [
            ("127.0.0.1", "127.0.0.1", true, None),
            ("0.0.0.0", "10.0.0.5", true, None),
            ("::", "10.0.0.5", true, None),
            ("0.0.0.0", "127.0.0.1", true, Some("any other host")),
            ("0.0.0.0", "203.0.113.9", false, Some("NAT")),
            ("127.0.0.1", "10.0.0.5", true, Some("listens on 127.0.0.1 only")),
            ("0.0.0.0", "fd00::5", true, Some("listens on 0.0.0.0 only")),
        ] {
            let found = judge_address(bind.parse().unwrap(), advertised.parse().unwrap(), is_on_this_host);
            assert_eq!(found.is_some(), fault.is_some(), "{bind} {advertised}");
            assert!(found.zip(fault).is_none_or(|(text, fault)| text.english.contains(fault)));
        }
    }
}
