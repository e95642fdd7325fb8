"""Answers a stream's requests concurrently, holding only so many at a time."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from google.protobuf.message import Message

from dragoman.gateway.task_groups import task_group

Request = TypeVar("Request", bound=Message)
Response = TypeVar("Response")

_HELD_BYTES = 16 << 20
_BYTES_PER_REQUEST = 16 << 10  # added to each one's weight, which makes 1,024 requests the most


async def answer_each(
    requests: AsyncIterator[Request],
    weigh: Callable[[Request], int],
    answer: Callable[[Request], Awaitable[Response]],
    write: Callable[[Response], Awaitable[None]],
) -> None:
    """A request is held until its answer is written, so a caller who stops reading must wait.

    `weigh` tells about how many bytes it takes to answer a request.
    """
    held = 0
    freed = asyncio.Event()
    writing = asyncio.Lock()  # gRPC allows one write at a time

    async def serve(request: Request, size: int) -> None:
        nonlocal held
        response = await answer(request)
        async with writing:
            await write(response)
        held -= size
        freed.set()

    async with task_group() as group:
        async for request in requests:
            size = weigh(request) + _BYTES_PER_REQUEST
            held += size
            group.create_task(serve(request, size))
            while held >= _HELD_BYTES:
                freed.clear()
                await freed.wait()
