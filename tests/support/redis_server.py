"""Real Redis servers on free loopback ports: one, a Sentinel group or a Cluster."""

import contextlib
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import redis

from support.certificates import issue

PASSWORD = "p@ss/word,1"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


class RedisServer:
    """With certificates it wants TLS and a password."""

    def __init__(self, folder, *lines, pems=None, sentinel=False):
        self.port = port = free_port()
        self._config = Path(folder, f"redis-{port}", "redis.conf")
        self._config.parent.mkdir()
        self._flags = ["--sentinel"] if sentinel else []
        lines = ["bind 127.0.0.1", *lines] + ([] if sentinel else ['save ""'])
        if pems:
            lines += ["port 0", f"tls-port {port}", "tls-replication yes", "tls-cluster yes"]
            lines += [f"tls-cert-file {pems.cert}", f"tls-key-file {pems.key}"]
            lines += [f"tls-ca-cert-file {pems.ca}", "tls-auth-clients no"]
            lines += [f"requirepass {PASSWORD}"] + ([] if sentinel else [f"masterauth {PASSWORD}"])
            self.url = secure_url("rediss", [self], "/0", pems)
        else:
            lines.append(f"port {port}")
            self.url = f"redis://127.0.0.1:{port}/0"
        self._config.write_text("\n".join(lines) + "\n")
        self.client = redis.Redis.from_url(self.url, protocol=2)

    def start(self):
        self.process = subprocess.Popen(
            ["redis-server", self._config, *self._flags],
            cwd=self._config.parent,
            stdout=subprocess.DEVNULL,
        )
        wait_until(self._answers)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.client.close()
        self.stop()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


def secure_url(scheme, servers, path, pems):
    nodes = ",".join(f"127.0.0.1:{server.port}" for server in servers)
    return f"{scheme}://:{quote(PASSWORD, safe='')}@{nodes}{path}?ssl_ca_certs={pems.ca}"


def _await_replica(replica):
    wait_until(lambda: replica.client.info("replication").get("master_link_status") == "up")


class RedisSentinel(contextlib.ExitStack):
    """A primary, a replica and three sentinels, with TLS and passwords."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder

    def __enter__(self):
        pems = issue(Path(self._folder, "redis-tls"))

        def start(*lines, **options):
            return self.enter_context(RedisServer(self._folder, *lines, pems=pems, **options))

        self.primary = start("repl-diskless-sync-delay 0")
        _await_replica(start(f"replicaof 127.0.0.1 {self.primary.port}"))
        watch = f"monitor queue 127.0.0.1 {self.primary.port} 2", f"auth-pass queue {PASSWORD}"
        timing = "down-after-milliseconds queue 1000", "failover-timeout queue 2000"
        lines = [f"sentinel {line}" for line in (*watch, *timing)]
        self._sentinels = [start(*lines, sentinel=True) for _ in range(3)]
        self.url = secure_url("rediss+sentinel", self._sentinels, "/queue/0", pems)
        self.url += f"&sentinel_password={quote(PASSWORD, safe='')}"
        return self

    def kill_primary(self):
        def is_watching(sentinel):
            state = sentinel.client.sentinel_masters()["queue"]
            return state["num-slaves"] and state["num-other-sentinels"] == 2

        wait_until(lambda: all(map(is_watching, self._sentinels)))
        self.primary.stop()


class RedisCluster(contextlib.ExitStack):
    """Three primaries with TLS and passwords, each with a replica if asked."""

    def __init__(self, folder, replicas=False):
        super().__init__()
        self._folder = folder
        self._count = 6 if replicas else 3

    def __enter__(self):
        pems, buses = issue(Path(self._folder, "redis-tls")), []
        self.nodes = nodes = []
        for _ in range(self._count):
            buses.append(free_port())
            lines = "cluster-enabled yes", f"cluster-port {buses[-1]}", "cluster-node-timeout 1500"
            server = RedisServer(self._folder, *lines, "repl-diskless-sync-delay 0", pems=pems)
            nodes.append(self.enter_context(server))
        for node, slots in zip(nodes, [(0, 5460), (5461, 10922), (10923, 16383)], strict=False):
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        for node in nodes:
            for other, bus in zip(nodes, buses, strict=True):
                node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        for node in nodes:
            wait_until(lambda n=node: n.client.cluster("INFO")["cluster_state"] == "ok")
        for primary, replica in zip(nodes, nodes[3:], strict=False):
            name = primary.client.execute_command("CLUSTER", "MYID")
            replica.client.execute_command("CLUSTER", "REPLICATE", name)
        for replica in nodes[3:]:
            _await_replica(replica)
        self.url = secure_url("rediss+cluster", nodes, "", pems)
        return self

    def kill_primary(self):
        """The one that holds the queues."""
        for node in self.nodes[:3]:
            node.client.execute_command("WAIT", 1, 1000)
            wait_until(
                lambda n=node: n.client.execute_command("CLUSTER", "NODES").count(b"slave") == 3
            )
        next(node for node in self.nodes[:3] if node.client.keys("dragoman:jobs:*")).stop()
