"""Several computers on this one: network namespaces, joined by a switch that can fail."""

import ctypes
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


class Network:
    """A new namespace for each role's address, none with a way out. `held` deletes them."""

    def __init__(self, held, addresses):
        self._held = held
        self._names = {role: f"oscine-{role}-{os.getpid()}" for role in (*addresses, "switch")}
        for name in self._names.values():
            subprocess.run(["ip", "netns", "add", name], check=True)
            held.callback(subprocess.run, ["ip", "netns", "delete", name], check=True)
        self._ip("switch", "link add wire up type bridge")
        for role, address in addresses.items():
            peer = f"peer name eth0 netns {self._names[role]}"
            self._ip("switch", f"link add to-{role} up master wire type veth {peer}")
            self._ip(role, f"address add {address}/24 dev eth0")
            self._ip(role, "link set eth0 up")
            self._ip(role, "link set lo up")

    def cut(self, role):
        """Packets vanish, and neither end loses its carrier."""
        self._ip("switch", f"link set to-{role} nomaster")

    def mend(self, role):
        self._ip("switch", f"link set to-{role} master wire")

    def start(self, role, *command, **options):
        inside = ["ip", "netns", "exec", self._names[role], *command]
        process = self._held.enter_context(subprocess.Popen(inside, text=True, **options))
        self._held.callback(process.kill)
        return process

    def call(self, role, function, *arguments, **keywords):
        """Run a function on a thread whose sockets belong to that computer."""
        with ThreadPoolExecutor(1, initializer=self._enter, initargs=[role]) as thread:
            return thread.submit(function, *arguments, **keywords).result()

    def _ip(self, role, command):
        subprocess.run(["ip", "-n", self._names[role], *command.split()], check=True)

    def _enter(self, role):
        with Path("/run/netns", self._names[role]).open() as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
