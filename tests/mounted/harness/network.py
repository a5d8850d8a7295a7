"""Hosts in network namespaces of their own, joined by a bridge in another.

A namespace has no name, and lasts only as long as the processes in it.
"""

import subprocess
from collections.abc import Iterable

from .child import Child
from .cluster import Cluster

# Reserved for documentation, and routed nowhere.
SUBNET = "192.0.2"

FILTER = """
table ip faults {
  set unheard { type ipv4_addr; }
  chain input { type filter hook input priority 0; ip saddr @unheard drop; }
}
"""


class Namespace:
    def __init__(self, cluster: Cluster) -> None:
        holder = Child(["unshare", "--net", "cat"], cluster.logs / "network")
        cluster.equipment.callback(holder.kill)
        assert holder.ask("entered") == "entered"
        self.pid = holder.process.pid
        self.prefix = ("nsenter", f"--net=/proc/{self.pid}/ns/net")

    def ip(self, *commands: str) -> None:
        self._feed(["ip", "-batch", "-"], commands)

    def nft(self, *commands: str) -> None:
        self._feed(["nft", "--file", "-"], commands)

    def _feed(self, program: list[str], lines: Iterable[str]) -> None:
        subprocess.run([*self.prefix, *program], input="\n".join(lines) + "\n", text=True, check=True)


class Host(Namespace):
    def __init__(self, cluster: Cluster, switch: Namespace, number: int) -> None:
        super().__init__(cluster)
        self.address = f"{SUBNET}.{number}"
        switch.ip(
            f"link add port{number} type veth peer name eth0 netns {self.pid}",
            f"link set port{number} master switch up")
        self.ip("link set lo up", f"address add {self.address}/24 dev eth0", "link set eth0 up")
        self.nft(FILTER)

    def stop_hearing(self, senders: Iterable["Host"]) -> None:
        """Their packets vanish with no error at either end. What this host sends still arrives."""
        self.nft(*(f"add element ip faults unheard {{ {sender.address} }}" for sender in senders))

    def hear_everyone(self) -> None:
        self.nft("flush set ip faults unheard")


def bridged_hosts(cluster: Cluster, count: int) -> list[Host]:
    switch = Namespace(cluster)
    switch.ip("link add switch type bridge", "link set switch up")
    return [Host(cluster, switch, number) for number in range(1, count + 1)]
