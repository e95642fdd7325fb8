"""Clients for one Redis, a Sentinel group or a Cluster, and their failures as one error.

redis[s]://[USER:PASSWORD@]HOST:PORT[/DB], or unix://PATH
redis[s]+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/SERVICE[/DB]
redis[s]+cluster://[USER:PASSWORD@]HOST:PORT,HOST:PORT
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import redis
import redis.asyncio
import redis.asyncio.retry
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import RedisClusterException

from dragoman.jobs.queue import QueueDownError

LONGEST_BLOCK = 1.0  # seconds; a blocking read must end well inside the socket's timeout
_TIMEOUT = 3.0
_SEVERAL = re.compile(
    r"(?P<scheme>rediss?)\+(?P<kind>sentinel|cluster)://(?P<user>[^/?]*@)?(?P<nodes>[^/?]+)"
    r"(?:/(?P<service>[^/?]*))?(?P<db>/\d*)?(?P<query>\?.*)?"
)
_PORTS = {"sentinel": 26379, "cluster": 6379}


class Address(NamedTuple):
    """A Redis URL, taken apart."""

    kind: str  # "single", "sentinel" or "cluster"
    nodes: list[tuple[str, int]]
    service: str
    options: dict[str, Any]


def parse_address(url: str) -> Address:
    """Raises a ValueError, whose message may quote a password."""
    if not (parts := _SEVERAL.fullmatch(url)):
        return Address("single", [], "", parse_url(url))
    kind, service = parts["kind"], unquote(parts["service"] or "")
    if (not service) if kind == "sentinel" else service not in ("", "0"):
        raise ValueError("a Sentinel URL names a service, and a Cluster has one database")
    options = parse_url(parts.expand(r"redis://\g<user>host\g<db>\g<query>"))
    del options["host"]
    places = [urlsplit(f"//{node}") for node in parts["nodes"].split(",")]
    nodes = [(each.hostname or "localhost", each.port or _PORTS[kind]) for each in places]
    return Address(kind, nodes, service, options | {"ssl": parts["scheme"] == "rediss"})


def connect(url: str, timeout: float = _TIMEOUT) -> Any:
    return _connect(redis, url, timeout)


def connect_async(url: str, timeout: float = _TIMEOUT) -> Any:
    return _connect(redis.asyncio, url, timeout)


async def disconnect(client: Any) -> None:
    await client.aclose()
    group = getattr(getattr(client, "connection_pool", None), "sentinel_manager", None)
    if group:
        for sentinel in group.sentinels:
            await sentinel.aclose()


def is_cluster(client: Any) -> bool:
    return isinstance(client, redis.asyncio.RedisCluster)


async def memory_reports(client: Any) -> list[dict[str, Any]]:
    """What each primary says to INFO memory."""
    if not is_cluster(client):
        return [await client.info("memory")]
    await client.initialize()
    return [await client.info("memory", target_nodes=node) for node in client.get_primaries()]


@contextmanager
def as_queue_down() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, RedisClusterException) as error:
        # The message of a failed pipeline quotes its command, and with it users' text.
        is_safe = isinstance(error, redis.ConnectionError) and "pipeline" not in str(error)
        raise QueueDownError(str(error) if is_safe else type(error).__name__) from None


def _connect(library: Any, url: str, timeout: float) -> Any:
    """No retries, since each caller knows whether its command is safe to repeat.

    RESP2, because the shapes of stream replies depend on the protocol.
    """
    kind, nodes, service, given = parse_address(url)
    options = {"socket_timeout": timeout, "socket_connect_timeout": timeout, "protocol": 2}
    options["retry"] = library.retry.Retry(NoBackoff(), 0)
    if kind == "single":
        return library.Redis.from_url(url, **options)
    options |= given
    if kind == "cluster":
        seeds = [library.cluster.ClusterNode(*node) for node in nodes]
        return library.RedisCluster(startup_nodes=seeds, require_full_coverage=False, **options)
    login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    watchers = options | login | {"db": 0}
    return library.Sentinel(nodes, sentinel_kwargs=watchers, **options).master_for(service)
