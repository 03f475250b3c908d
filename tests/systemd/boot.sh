#!/bin/bash
# Makes a host of its own out of new namespaces, installs duemq there, and boots real systemd.
#
#   boot.sh SCRATCH SOURCE BINARIES
#
# Without a broker.conf in SCRATCH, it installs nothing, and the host is ready for dpkg.
set -eu
[ $$ = 1 ] # Outside a new PID namespace, the mounts below would hit the real host.

mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/{scratch,source,binaries,dev,etc}
mount --bind "$1" /run/scratch
mount --bind -o ro "$2" /run/source
mount --bind -o ro "$3" /run/binaries
cd /

mount -t tmpfs -o mode=755 tmpfs /run/dev
cp -a /dev/{null,zero,full,random,urandom,tty} /run/dev
mkdir /run/dev/pts # PrivateDevices= needs these.
mount -t devpts -o newinstance devpts /run/dev/pts
ln -s pts/ptmx /run/dev/ptmx
mount --move /run/dev /dev
mount -t tmpfs -o mode=755 tmpfs /run/etc
cp /etc/{os-release,ld.so.cache} /run/etc
mount --move /run/etc /etc
echo 'root:x:0:0::/root:/bin/sh' >/etc/passwd
echo 'root:x:0:' >/etc/group
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
mkdir /etc/systemd
printf '[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\nForwardToWall=no\n' >/etc/systemd/journald.conf
mkdir -p /run/dpkg/info
[ -e /run/scratch/broker.conf ] || {
    cp /var/lib/dpkg/status /run/dpkg
    cp /var/lib/dpkg/info/{format,*.list} /run/dpkg/info
}
mount -t tmpfs tmpfs /tmp
for directory in /var /home /srv /usr/local; do
    mount -t tmpfs -o mode=755 tmpfs $directory
done
mkdir /var/lib /var/log
mkdir -m 1777 /var/tmp /dev/shm
mount -t sysfs -o ro sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
mount --bind -o ro /proc/sys /proc/sys
mount -o remount,bind,ro / # Without "bind" this would hit the real host.

# No colon at the end of the path, or the real host's units load.
units=/etc/systemd/system:/run/systemd/system:/usr/local/lib/systemd/system:/run/source/tests/systemd/units
if [ -e /run/scratch/broker.conf ]; then
    install -D -m 644 /run/scratch/broker.conf /etc/duemq/broker.conf
    /run/source/systemd/install /run/binaries
    systemctl --root=/ enable duemq.target
else
    # A package writes to /usr. That goes to memory, where the real host's units are hidden too.
    mv /run/dpkg /var/lib
    mkdir -p /run/usr/{upper,work}
    mount -t overlay -o lowerdir=/usr,upperdir=/run/usr/upper,workdir=/run/usr/work overlay /usr
    mount -t tmpfs -o mode=755 tmpfs /usr/lib/systemd/system
    mount -t tmpfs -o mode=755 tmpfs /usr/local
    units+=:/usr/lib/systemd/system
fi
exec setpriv --bounding-set -sys_time,-sys_module,-sys_boot,-sys_rawio env -i container=test \
    SYSTEMD_UNIT_PATH=$units SYSTEMD_GENERATOR_PATH=/run/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/run/none \
    /lib/systemd/systemd --system --unit=multi-user.target --log-target=journal
