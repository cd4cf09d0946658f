"""Find the IP addresses at which students can reach the server, with no network traffic."""

import ipaddress
import re
import socket

import psutil

WILDCARD_ADDRESSES = (None, "", "0.0.0.0", "::")
# Interfaces of containers, virtual machines and VPNs, which phones on the LAN cannot reach.
_VIRTUAL_INTERFACE_PATTERN = re.compile(
    r"docker|br-|bridge|veth|vir|vm|vbox|u?tun|tap|tailscale|wg|zt", re.IGNORECASE
)


def list_network_hosts() -> list[str]:
    """Return this machine's non-loopback IPv4 addresses, with virtual and link-local ones last."""
    active_interfaces = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    candidates = [
        (ipaddress.ip_address(entry.address), bool(_VIRTUAL_INTERFACE_PATTERN.match(interface)))
        for interface, entries in psutil.net_if_addrs().items()
        for entry in entries
        if interface in active_interfaces and entry.family == socket.AF_INET
    ]
    candidates.sort(key=lambda candidate: (candidate[0].is_link_local, candidate[1]))
    return [str(address) for address, _ in candidates if not address.is_loopback]
