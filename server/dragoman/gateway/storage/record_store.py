"""Where named records are kept: in Redis, in files, or in this process."""

import asyncio
import uuid
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from grpc import StatusCode

from dragoman.files.atomic import write_whole
from dragoman.gateway.errors import RefusalError
from dragoman.jobs.redis_connection import as_queue_down, reports

_LOOK = """
if redis.call('EXISTS', KEYS[3]) == 0 then redis.call('SET', KEYS[3], ARGV[1]) end
return {redis.call('GET', KEYS[3]), redis.call('HGETALL', KEYS[2])}
"""
_WRITE = """
if ARGV[4] == 'replace' or redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then
    redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
    redis.call('HSET', KEYS[2], ARGV[1], ARGV[3])
end
"""
_DELETE = "redis.call('HDEL', KEYS[1], ARGV[1]); redis.call('HDEL', KEYS[2], ARGV[1])"


class Inventory(NamedTuple):
    """What a store holds, in enough detail to tell what has changed since the last look."""

    stamps: dict[str, object]  # for each name, a value that changes whenever its content does
    lifetime: bytes = b""  # changes when the store loses all that it had, as in a flush


class RecordStore(Protocol):
    """Keeps records of one kind as bytes, by name."""

    async def inventory(self) -> Inventory: ...

    async def read(self, name: str) -> bytes | None: ...

    async def write(self, name: str, content: bytes, replace: bool = True) -> None: ...

    async def delete(self, name: str) -> None: ...


class RedisStore:
    """A record store in Redis hashes. A `precious` one refuses a server that might evict it."""

    def __init__(self, redis: Any, kind: str, precious: bool = True) -> None:
        self._redis = redis
        self._precious = precious
        self._keys = [f"dragoman:{{{kind}}}:{each}" for each in ("contents", "stamps", "lifetime")]

    async def inventory(self) -> Inventory:
        lifetime, flat = await self._run(_LOOK, uuid.uuid4().hex)
        return Inventory(dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True)), lifetime)

    async def read(self, name: str) -> bytes | None:
        with as_queue_down():
            content: bytes | None = await self._redis.hget(self._keys[0], name)
        return content

    async def write(self, name: str, content: bytes, replace: bool = True) -> None:
        with as_queue_down():
            found = await reports(self._redis, "memory") if self._precious else []
        if any(r.get("maxmemory") and "allkeys" in r.get("maxmemory_policy", "") for r in found):
            raise _not_writable(
                "Redis is set to evict any key, and so could lose this; "
                "set its maxmemory-policy to noeviction."
            )
        await self._run(_WRITE, name, content, uuid.uuid4().hex, "replace" if replace else "")

    async def delete(self, name: str) -> None:
        await self._run(_DELETE, name)

    async def _run(self, script: str, *arguments: str | bytes) -> Any:
        with as_queue_down():
            return await self._redis.eval(script, len(self._keys), *self._keys, *arguments)


class FolderStore:
    """A record store with a file for each record, for a gateway that has no Redis."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def inventory(self) -> Inventory:
        found = {path.stem: path.stat() for path in self._folder.glob("*.json")}
        return Inventory({name: (each.st_ino, each.st_mtime_ns) for name, each in found.items()})

    async def read(self, name: str) -> bytes | None:
        return await asyncio.to_thread(self._path(name).read_bytes)

    async def write(self, name: str, content: bytes, replace: bool = True) -> None:
        if replace or not self._path(name).exists():
            await asyncio.to_thread(self._change, self._path(name), content)

    async def delete(self, name: str) -> None:
        await asyncio.to_thread(self._change, self._path(name), None)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.json"

    def _change(self, path: Path, content: bytes | None) -> None:
        try:
            if content is None:
                return path.unlink(missing_ok=True)
            write_whole(path, lambda file: file.write(content))
        except OSError as error:
            raise _not_writable(
                f"The gateway cannot write {self._folder.name} ({error.strerror}); "
                "set its data_dir."
            ) from error


class MemoryStore:
    """A record store that lasts only as long as this process."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}

    async def inventory(self) -> Inventory:
        return Inventory(dict(self._contents))

    async def read(self, name: str) -> bytes | None:
        return self._contents.get(name)

    async def write(self, name: str, content: bytes, replace: bool = True) -> None:
        if replace or name not in self._contents:
            self._contents[name] = content

    async def delete(self, name: str) -> None:
        self._contents.pop(name, None)


def _not_writable(message: str) -> RefusalError:
    return RefusalError(StatusCode.FAILED_PRECONDITION, "STORE_NOT_WRITABLE", message)
