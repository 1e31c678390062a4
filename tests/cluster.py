"""Hosts for the tests of slotfeed-exchange: network namespaces, or plain processes without root."""

import contextlib
import os
import secrets
import signal
import subprocess

from harness import BUILD, Site

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
NETWORK = "10.77.0"
RETRIES = "/proc/sys/net/ipv4/tcp_retries2"

# In place of ssh. Open MPI tells hosts apart by their names.
AGENT = """#!/bin/sh
host=${1##*.}
shift
exec ip netns exec PREFIX-$host unshare --uts sh -c "hostname host-$host; $*"
"""


def ip(line, given=b""):
    return subprocess.run(
        ["ip", *line.split()], input=given, check=True, capture_output=True
    ).stdout


@contextlib.contextmanager
def network(hosts):
    """The prefix of the namespaces' names, or None. Number 99 has the bridge, and the launcher."""
    prefix, made = f"sf-{secrets.token_hex(4)}", []
    try:
        try:
            for number in 99, *range(1, hosts + 1):
                ip(f"netns add {prefix}-{number}")
                made.append(number)
                ip(f"-n {prefix}-{number} link set lo up")
            # Once its ranks have ended, mpirun still waits for TCP to give up on a cut link.
            ip(f"netns exec {prefix}-99 tee {RETRIES}", b"5")
            ip(f"-n {prefix}-99 link add net type bridge")
            for number in made[1:]:
                ip(f"-n {prefix}-99 link add to{number} type veth peer net netns {prefix}-{number}")
                ip(f"-n {prefix}-99 link set to{number} master net up")
            for number in made:
                ip(f"-n {prefix}-{number} address add {NETWORK}.{number}/24 dev net")
                ip(f"-n {prefix}-{number} link set net up")
        except (OSError, subprocess.CalledProcessError):
            yield None
        else:
            yield prefix
    finally:
        for number in made:
            for pid in ip(f"netns pids {prefix}-{number}").split():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            ip(f"netns delete {prefix}-{number}")


class Cluster:
    """A `Site` for each host. A daemon needs no network, so only MPI runs in the namespaces."""

    def __init__(self, folder, hosts, prefix=None):
        self.folder, self.prefix = folder, prefix
        self.sites = [Site(folder / str(number)) for number in range(hosts)]
        self.daemons = []
        for site in self.sites:
            site.folder.mkdir()

    def serve(self, *texts, **keys):
        """A host whose text is None has no files."""
        for site, text in zip(self.sites, texts, strict=True):
            self.daemons.append(site.serve(text, **({"files": []} if text is None else {}) | keys))
        return self.daemons

    def inside(self, number):
        """The words that run a command on a host, or with 98 beside the launcher."""
        return ["ip", "netns", "exec", f"{self.prefix}-{number + 1}"] if self.prefix else []

    def cutting(self, number):
        """A command by which a rank silences its host, with no word to the others."""
        if self.prefix:
            return f"ip -n {self.prefix}-99 link set to{number + 1} nomaster"
        return "kill -STOP $PPID"

    def mend(self, number):
        if self.prefix:
            ip(f"-n {self.prefix}-99 link set to{number + 1} master net")
            for each in 99, *range(1, len(self.sites) + 1):
                ip(f"-n {self.prefix}-{each} neighbour flush all")

    def mpirun(self, commands, status=0, **variables):
        device = "net" if self.prefix else "lo"
        settings = {"pml": "ob1", "btl": "self,tcp"}
        settings |= {"btl_tcp_if_include": device, "oob_tcp_if_include": device}
        settings |= {"odls_base_sigkill_timeout": "0", "orte_tmpdir_base": str(self.folder)}
        if self.prefix:
            agent = self.folder / "agent"
            agent.write_text(AGENT.replace("PREFIX", self.prefix))
            agent.chmod(0o755)
            settings |= {"plm_rsh_agent": str(agent), "plm_rsh_no_tree_spawn": "1"}
        words = [*self.inside(98), *MPIRUN]
        for name, value in settings.items():
            words += ["--mca", name, value]
        for number, command in enumerate(commands):
            words += [":"] * (number > 0) + ["-np", "1"]
            words += ["-H", f"{NETWORK}.{number + 1}"] * bool(self.prefix)
            for name, value in variables.items():
                words += ["-x", f"{name}={value}"]
            words += map(str, command)
        done = subprocess.run(words, capture_output=True, text=True, timeout=200)
        assert status is None or bool(done.returncode) == bool(status), done.stdout + done.stderr
        return done

    def run_exchange(self, *options, order=None, status=0, **traps):
        program = BUILD / ("tests/trapped-exchange" if traps else "bin/slotfeed-exchange")
        sites = [self.sites[number] for number in order or range(len(self.sites))]
        commands = [[program, "--socket", site.socket, "ctr", *options] for site in sites]
        return self.mpirun(commands, status, **traps)

    def exchange(self, *options, **keys):
        """The new pass's id."""
        return int(self.run_exchange(*options, **keys).stdout)

    def refusal(self, *options, **keys):
        return self.run_exchange(*options, status=1, **keys).stderr

    def stop(self):
        for site in self.sites:
            site.stop()
