# Packs programs that are already built. systemd/rpm/build runs rpmbuild on this file, and defines the duemq_ macros.

# The programs have no debug information to split off.
%global debug_package %{nil}
%global _build_id_links none

Name:           duemq
Version:        %{duemq_version}
Release:        %{?duemq_release}%{!?duemq_release:1}%{?dist}
Summary:        A broker for delayed messages that stock RocketMQ clients use unchanged
License:        Unspecified
Group:          System Environment/Daemons

# The units need ExecCondition=, which RHEL 8.3 added to its systemd.
%if 0%{?rhel} == 8
%global systemd_version 239
Requires:       systemd >= 239-36
%else
Requires:       systemd >= 243
%endif
Requires(post): systemd
Requires(preun): systemd

%description
duemq holds a message until it is due, and then puts it in a topic.
A message is never early, never lost and released once.
Start the broker with: systemctl enable --now duemq.target

%prep

%build

%install
export DESTDIR='%{buildroot}' PREFIX='%{_prefix}' SYSTEMD_VERSION='%{?systemd_version}'
'%{duemq_source}/systemd/install' '%{duemq_binaries}'
# Debian's rpmbuild does neither of these by itself.
strip '%{buildroot}%{_bindir}'/*
gzip -9 --no-name '%{buildroot}%{_mandir}'/man*/*

# In each scriptlet, $1 is the number of versions that will be installed when the transaction ends.
# No scriptlet touches the store or removes its user, because the store may hold pending messages.

%post
systemd-sysusers duemq.conf || exit 1
[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload
# Only what runs, and never the socket: clients wait there while ingest restarts.
[ "$1" -eq 1 ] || systemctl try-restart 'duemq-*.service'

%preun
[ "$1" -eq 0 ] || exit 0
# A failure here would leave a package that cannot be erased.
systemctl --quiet disable duemq.target || :
[ ! -d /run/systemd/system ] || systemctl stop 'duemq*' || :

%postun
[ "$1" -ne 0 ] || [ ! -d /run/systemd/system ] || systemctl daemon-reload

%files
%{_bindir}/duemq*
%dir %{_sysconfdir}/duemq
%config(noreplace) %{_sysconfdir}/duemq/broker.conf
%{_prefix}/lib/systemd/system/duemq*
%{_prefix}/lib/sysusers.d/duemq.conf
%{_mandir}/man1/duemq.1*
%{_mandir}/man7/duemq.7*
%{_datadir}/bash-completion
%{_datadir}/fish
%{_datadir}/zsh
%doc %{_datadir}/doc/duemq
