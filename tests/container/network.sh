#!/bin/bash
# Makes a host of its own with a bridge, and on the bridge the networks of two containers: duemq and neighbour.
# Each argument is a published port as Compose writes it, ADDRESS:PORT:CONTAINER_PORT.
# It prints a line when it is ready, and ends with its input.
set -eu
[ $$ = 1 ] # Outside new namespaces, what follows would hit the real host.

mount -t tmpfs -o mode=755 tmpfs /run
ip link set lo up
ip link add docker0 type bridge
ip address add 192.0.2.1/24 dev docker0
ip link set docker0 up

attach() {
    ip netns add "$1"
    ip link add "$1" type veth peer name eth0 netns "$1"
    ip link set "$1" master docker0 up
    ip -netns "$1" address add "$2/24" dev eth0
    ip -netns "$1" link set eth0 up
    ip -netns "$1" link set lo up
}
attach duemq 192.0.2.2
attach neighbour 192.0.2.3
# Only the neighbour knows the service's name.
echo '192.0.2.2 duemq' >/run/neighbour.hosts

# Docker's proxy, too, connects to the container from the bridge's address.
for published; do
    IFS=: read -r address port container_port <<<"$published"
    socat "TCP-LISTEN:$port,bind=$address,fork,reuseaddr" "TCP:192.0.2.2:$container_port" 2>/dev/null &
done
until [ "$(ss -Hltn | wc -l)" = $# ]; do
    sleep 0.05
done

echo ready
cat >/dev/null
