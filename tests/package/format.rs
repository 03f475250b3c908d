//! The two kinds of package, and how root installs and removes each.

use std::fs;

use crate::built;
use crate::host::Host;

/// The tests' host is a Debian one. Its RPM database is empty, so no dependency would be found there.
const RPM: &str = "rpm --dbpath /var/lib/rpm --nodeps";

#[derive(Clone, Copy)]
pub enum Format {
    Debian,
    Rpm,
}

impl Format {
    /// Installs or upgrades to a package. `revision` is `first` or `second`.
    pub fn install(self, host: &Host, revision: &str) {
        let (file, command) = match self {
            Format::Debian => (format!("{revision}.deb"), "dpkg --install".into()),
            Format::Rpm => (format!("{revision}.rpm"), format!("{RPM} --upgrade")),
        };
        host.write(&format!("/tmp/{file}"), fs::read(built(&file)).unwrap());
        run_scripts(host, &format!("{command} /tmp/{file}"));
    }

    /// Removes the package as thoroughly as its tool can.
    pub fn remove(self, host: &Host) {
        match self {
            Format::Debian => run_scripts(host, "dpkg --purge duemq"),
            Format::Rpm => run_scripts(host, &format!("{RPM} --erase duemq")),
        }
    }
}

/// `rpm` only warns if a scriptlet fails once the files are in place.
fn run_scripts(host: &Host, line: &str) {
    let said = host.run(&format!("{line} 2>&1"));
    assert!(!said.contains("scriptlet failed"), "{said}");
}
