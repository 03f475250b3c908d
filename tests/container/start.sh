#!/bin/bash
# Becomes a container's process 1, with the mounts that an engine gives it: no capability, and no way to gain one.
#
#   start.sh ROOT VOLUME MOUNT_POINT UID GID COMMAND...
set -eu
[ $$ = 1 ] # Outside new namespaces, the mounts below would hit the real host.
root=$1

mount --bind "$root" "$root"
mount -o remount,bind,ro "$root"
mount --bind "$2" "$root$3"
mount -t proc proc "$root/proc"
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
cp -a /dev/{null,zero,random,urandom} "$root/dev"
mkdir "$root/dev/shm"
mount -t tmpfs -o size=64m,mode=1777,noexec,nosuid,nodev shm "$root/dev/shm"

# Leaving root drops the three capabilities that it takes to get there.
exec setpriv --no-new-privs --inh-caps -all --bounding-set -all,+sys_chroot,+setuid,+setgid \
    unshare --root "$root" --wd / --setuid "$4" --setgid "$5" "${@:6}"
