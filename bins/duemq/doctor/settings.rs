//! Settings that do not do what was meant.

use std::net::{IpAddr, TcpListener};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use duemq_model::metrics::Counter;

use super::{Check, Finding, Severity};
use crate::context::{Options, quoted};
use crate::sight::{Say, Sight, say};

pub fn examine(options: &Options, sight: &Sight) -> Vec<Finding> {
    let (network, duemq) = (&sight.config.network, &sight.duemq);
    let check_config = || format!("{duemq} check-config");
    let mut findings = Vec::from_iter(file(options, sight));
    let unreachable = match network.advertised() {
        Ok(advertised) => {
            address(network.bind, advertised.ip(), TcpListener::bind((advertised.ip(), 0)).is_ok())
        }
        Err(error) => {
            Some(say!("Clients cannot be given an address: {error:#}.", "无法为客户端确定地址：{error:#}。"))
        }
    };
    findings.extend(unreachable.map(|say| Check::Address.finds(Severity::Warning, (say, check_config()))));
    for open in [Some(network.listen_addresses()[0]), sight.config.console.address]
        .into_iter()
        .flatten()
        .filter(|address| !address.ip().is_loopback() && sight.config.security.acl_file.is_none())
    {
        let say = say!(
            "{open} is open to the network, and there is no ACL. Set aclEnable, or let a firewall admit only trusted hosts and leave this check out.",
            "{open} 对网络开放，且没有 ACL。请启用 aclEnable，或用防火墙只放行可信主机并忽略这项检查。"
        );
        findings.push(
            Check::OpenPort.finds(Severity::Warning, (say, format!("{duemq} doctor --ignore open_port"))),
        );
    }
    findings.extend(secrets(sight));
    if let count @ 1.. = sight.processes.total(Counter::Clamped) {
        let table = &sight.state.levels().table;
        let highest = table.highest();
        let say = say!(
            "{count} send{} asked for a level above {highest} and got that one. The log names their producers. Correct those, or add levels at the end of the table.",
            "有 {count} 次发送请求的级别高于 {highest}，被改为该级别。日志中记录了这些生产者。请修正它们，或在级别表末尾增加级别。",
            count
        );
        findings.push(Check::ClampedLevels.finds(Severity::Warning, (say, format!("{duemq} levels"))));
    }
    findings
}

fn secrets(Sight { config, duemq, .. }: &Sight) -> Vec<Finding> {
    let security = &config.security;
    let broken = security.check_files().err().map(|error| {
        let say = say!(
            "The broker goes by the last good rules and certificate, and will not start again: {error:#}.",
            "Broker 正在使用上一份有效的规则和证书，且无法再次启动：{error:#}。"
        );
        (say, format!("{duemq} check-config"))
    });
    let is_public = |path: &&PathBuf| std::fs::metadata(path).is_ok_and(|file| file.mode() & 0o006 != 0);
    let public = [&security.acl_file, &security.tls.server.key, &security.tls.client.key]
        .into_iter()
        .flatten()
        .filter(is_public)
        .map(|path| {
            let path = path.display().to_string();
            (
                say!(
                    "{path} holds secrets, and is open to every user of this host.",
                    "{path} 含有密钥，却对本机所有用户开放。"
                ),
                format!("chmod o= {}", quoted(&path)),
            )
        });
    broken.into_iter().chain(public).map(|found| Check::Secrets.finds(Severity::Warning, found)).collect()
}

fn address(bind: IpAddr, advertised: IpAddr, is_this_hosts: bool) -> Option<Say> {
    let fault = if advertised.is_loopback() && !bind.is_loopback() {
        say!(
            "Clients are told to dial {advertised}, which on any other host is not this broker.",
            "客户端被告知连接 {advertised}，在其他主机上这个地址到不了本 Broker。"
        )
    } else if !is_this_hosts {
        say!(
            "Clients are told to dial {advertised}, which is no address of this host. That works only through NAT.",
            "客户端被告知连接 {advertised}，它不是本机地址，只有经过 NAT 才可用。"
        )
    } else if bind != advertised && !(bind.is_unspecified() && (bind.is_ipv6() || advertised.is_ipv4())) {
        say!(
            "Clients are told to dial {advertised}, and the broker listens on {bind} only.",
            "客户端被告知连接 {advertised}，而 Broker 只监听 {bind}。"
        )
    } else {
        return None;
    };
    Some(fault.and(say!("Correct brokerIP1 or bindAddress.", "请修正 brokerIP1 或 bindAddress。")))
}

/// The file as it is now, which the next start will read.
fn file(options: &Options, sight: &Sight) -> Option<Finding> {
    let (stored, duemq) = (sight.state.levels(), &sight.duemq);
    let (severity, say, command) = match options.config_file() {
        Err(error) => {
            let say = say!(
                "The next start will not take broker.conf: {error:#}.",
                "下次启动时 broker.conf 无法加载：{error:#}。"
            );
            (Severity::Warning, say, format!("{duemq} check-config"))
        }
        Ok(config) if config.levels == stored.table => return None,
        Ok(config) => {
            let (file, table) = (config.levels, &stored.table);
            let differ = say!(
                "broker.conf has the levels \"{file}\", and the table in force is \"{table}\".",
                "broker.conf 中的级别是 \"{file}\"，而生效的级别表是 \"{table}\"。"
            );
            if file == stored.file_accepted {
                let cause = say!(
                    "It was changed while the broker ran. Copy it to the file.",
                    "级别表是在运行时修改的，请把它写回文件。"
                );
                (Severity::Note, differ.and(cause), format!("{duemq} levels"))
            } else {
                let cause = say!(
                    "The edit is not applied. Undo it, or apply it.",
                    "文件的修改尚未生效。请撤销或应用它。"
                );
                let remap = if file.extends(table) { "" } else { " --remap" };
                (
                    Severity::Warning,
                    differ.and(cause),
                    format!("{duemq} levels set{remap} {}", quoted(&file.to_string())),
                )
            }
        }
    };
    Some(Check::ConfigFile.finds(severity, (say, command)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_reachable_if_it_is_ours_and_listened_on() {
        for (bind, advertised, is_this_hosts, fault) in [
            ("127.0.0.1", "127.0.0.1", true, None),
            ("0.0.0.0", "10.0.0.5", true, None),
            ("::", "10.0.0.5", true, None),
            ("0.0.0.0", "127.0.0.1", true, Some("any other host")),
            ("0.0.0.0", "203.0.113.9", false, Some("NAT")),
            ("127.0.0.1", "10.0.0.5", true, Some("listens on 127.0.0.1 only")),
            ("0.0.0.0", "fd00::5", true, Some("listens on 0.0.0.0 only")),
        ] {
            let found = address(bind.parse().unwrap(), advertised.parse().unwrap(), is_this_hosts);
            assert_eq!(found.is_some(), fault.is_some(), "{bind} {advertised}");
            assert!(found.zip(fault).is_none_or(|(say, fault)| say.text.contains(fault)));
        }
    }
}
