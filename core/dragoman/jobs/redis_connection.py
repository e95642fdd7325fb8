"""Clients for one Redis, a Sentinel group or a Cluster, and their failures as one error.

redis[s]://[USER:PASSWORD@]HOST:PORT[/DB], or unix://PATH
redis[s]+sentinel://[USER:PASSWORD@]HOST:PORT,HOST:PORT/SERVICE[/DB]
redis[s]+cluster://[USER:PASSWORD@]HOST:PORT,HOST:PORT
"""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import redis
import redis.asyncio
import redis.asyncio.retry
from pydantic import AfterValidator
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
_OLDEST_VERSION = 7
_TOO_OLD = "Redis is older than 7.0; upgrade it, or use Valkey."
_FULL = "Redis is full and refuses writes; raise its maxmemory, or free some of it."
# By a part of what Redis answers. Its own words may quote a command, and with it users' text.
_FAULTS = {
    "used memory > 'maxmemory'": _FULL,
    "unknown command": "Redis lacks a command; use 7.0 or later, with no command renamed.",
    "MISCONF": "Redis cannot write to its disk and so refuses writes; see its log.",
    "against a read only replica": "Redis is a read-only replica; give the URL of its primary.",
    "has no permissions": "The Redis user lacks a permission; allow it the keys dragoman:*.",
}


class RedisFaultError(QueueDownError):
    """Redis answers but cannot do the work, with one sentence on the cause and the cure."""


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


def _checked_url(url: str) -> str:
    try:
        address = parse_address(url)
    except ValueError:  # whose message may quote a password
        address = None
    query = urlsplit(url).query if address else ""
    if address is None or "@" in query.partition("=")[0]:
        raise ValueError("it should be a URL such as redis://localhost:6379/0")
    known = _known_options(url, address.kind)
    for name, _ in parse_qsl(query, keep_blank_values=True):
        if name not in known:
            named = "an option" if "@" in query else f"the option {name[:40]!r}"
            cure = "start it with rediss" if name.startswith("ssl") else "remove it"
            raise ValueError(
                f"its URL has {named} that does not apply; check its spelling, or {cure}"
            )
    return url


def _known_options(url: str, kind: str) -> set[str]:
    """redis-py takes any option, and fails on it only each time that it makes a connection."""
    connection = redis.asyncio.connection
    classes: list[type] = [connection.AbstractConnection, connection.Connection]
    if url.startswith("rediss"):
        classes.append(connection.SSLConnection)
    if kind == "cluster":
        classes.append(redis.asyncio.RedisCluster)
    names = {name for each in classes for name in inspect.signature(each).parameters}
    logins = {"sentinel_username", "sentinel_password"} if kind == "sentinel" else set()
    return names - {"kwargs"} | logins | {"max_connections"}


RedisUrl = Annotated[str, AfterValidator(_checked_url)]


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


async def reports(client: Any, section: str) -> list[dict[str, Any]]:
    """What each primary says to INFO."""
    if not is_cluster(client):
        return [await client.info(section)]
    await client.initialize()
    return [await client.info(section, target_nodes=node) for node in client.get_primaries()]


async def require_version(client: Any) -> None:
    for each in await _reports_if_allowed(client, "server"):
        major = str(each.get("redis_version", "")).partition(".")[0]
        if major.isdecimal() and int(major) < _OLDEST_VERSION:
            raise RedisFaultError(_TOO_OLD)


async def require_room(client: Any) -> None:
    """A full Redis drops workers' announcements, which would look as if there were no workers."""
    for each in await _reports_if_allowed(client, "memory"):
        is_strict = each.get("maxmemory_policy") == "noeviction"
        if is_strict and 0 < each.get("maxmemory", 0) <= each["used_memory"]:
            raise RedisFaultError(_FULL)


async def _reports_if_allowed(client: Any, section: str) -> list[dict[str, Any]]:
    """The queues work without INFO, which an access list may well deny."""
    with as_queue_down(), suppress(redis.ResponseError):
        return await reports(client, section)
    return []


@contextmanager
def as_queue_down() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, RedisClusterException) as error:
        for sign, message in _FAULTS.items():
            if sign in str(error).rpartition("caused error")[2]:
                raise RedisFaultError(message) from None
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
