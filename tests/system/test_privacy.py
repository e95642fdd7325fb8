"""What docs/operations.md says about privacy, on real processes."""

import contextlib
import re
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
import yaml

from dragoman.client import Client, Correction
from support.cluster import EN_DE
from support.processes import Processes
from support.redis_server import RedisServer, wait_until

ROOT = Path(__file__).parents[2]
TEXT, TOKEN = "zebratext", "zebratoken0123456789"
AUTHORIZED = f"POST /translate HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
MULTIPART = "Content-Type: multipart/form-data; boundary=b\r\n"


def with_body(headers, body):
    return f"{AUTHORIZED}{headers}Content-Length: {len(body)}\r\n\r\n{body}"


BAD_REQUESTS = [
    f"POST /translate?api_key={TOKEN}&q={TEXT * 2000} HTTP/1.1\r\n\r\n",
    f"POST /translate?q={TEXT} and more HTTP/1.1\r\n\r\n",
    f"POST /translate HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\r\n\r\n",
    f"{TEXT} {TOKEN}\r\n\r\n",
    f"GET /{TEXT} HTTP/1.1\r\nHost: {TEXT}:x\r\n\r\n",
    f"GET http://[{TEXT}/ HTTP/1.1\r\nHost: localhost\r\n\r\n",
    f"{AUTHORIZED}Transfer-Encoding: chunked\r\n\r\n{TEXT}\r\n",
    with_body("Content-Encoding: gzip\r\n", TEXT),
    with_body(f"Content-Type: application/json; charset={TEXT}\r\n", "{}"),
    with_body("Content-Type: application/json\r\n", f'{{"q": "a", "source": "{TEXT}"'),
    with_body(MULTIPART, f"--b\r\nContent-Disposition: form-data; {TEXT}\r\n\r\na\r\n--b--\r\n"),
    with_body(MULTIPART, f"--b\r\n{TEXT}\r\n\r\na\r\n--b--\r\n"),
    with_body(MULTIPART, TEXT),
]


def compose_settings(service):
    """The Compose file's command for a Redis, as lines of its configuration."""
    services = yaml.safe_load((ROOT / "deploy/compose/compose.yaml").read_text())["services"]
    words = services[service]["command"][1:]
    return [f'{name[2:]} "{value}"' for name, value in zip(words[::2], words[1::2], strict=True)]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder, secrets = tmp_path_factory.mktemp("privacy"), tmp_path_factory.mktemp("secrets")
    (secrets / "tokens").write_text(f'[[tokens]]\nname = "a"\nright = "admin"\nsecret = "{TOKEN}"')
    with contextlib.ExitStack() as stack:
        queue, cache, records = (
            stack.enter_context(RedisServer(folder, *compose_settings(name)))
            for name in ("queue", "cache", "records")
        )
        (config := secrets / "config").write_text(
            f'redis = "{queue.url}"\ncache_redis = "{cache.url}"\nrecords_redis = "{records.url}"\n'
            f'tokens_file = "{secrets / "tokens"}"\nhttp_port = 0\nlog_all_calls = true\n'
        )
        processes = stack.enter_context(Processes(folder))
        worker = "-m", "support.shouting_worker", queue.url
        processes.start(sys.executable, *worker, cwd=ROOT / "tests")
        gateway = processes.dragoman("gateway", "--config", config)
        client = stack.enter_context(Client(gateway.address, token=TOKEN))
        wait_until(client.list_models)
        yield SimpleNamespace(
            folder=folder, gateway=gateway, client=client, cache=cache.client, logs=processes.logs
        )


def test_nothing_that_is_sent_to_any_port_is_logged(service):
    ports = re.findall(r"(?:at http://|gRPC on )127.0.0.1:(\d+)", service.gateway.log)
    assert len(ports) == 3
    for port in ports:
        for request in BAD_REQUESTS:
            with socket.create_connection(("127.0.0.1", int(port)), timeout=10) as connection:
                connection.sendall(request.encode())
                with contextlib.suppress(OSError):
                    connection.recv(1)
    with grpc.insecure_channel(service.gateway.address) as channel:
        login = [("authorization", f"Bearer {TOKEN}")]
        for method in "Translate", "StreamTranslate", TEXT:
            call = channel.stream_stream(f"/dragoman.v1.TranslationService/{method}")
            with pytest.raises(grpc.RpcError):
                list(call(iter([b"\xff" + TEXT.encode()]), metadata=login))
    assert service.client.translate([f"raise {TEXT}"], **EN_DE)[0].error
    assert "BAD_MESSAGE" in service.logs()
    assert "zebra" not in service.logs().lower()


def test_feedback_and_no_store_leave_nothing_in_a_cache(service):
    service.client.purge_cache()
    service.client.submit_feedback([Correction("an okapi", corrected="ein Okapi")], **EN_DE)
    service.client.translate(["a tapir"], **EN_DE, no_store=True)
    service.client.translate(["a marker"], **EN_DE)
    [key] = wait_until(lambda: service.cache.keys("dragoman:cache:entry:*"))
    assert b"A MARKER" in service.cache.get(key)
    assert not any(x.cached for x in service.client.translate(["an okapi", "a tapir"], **EN_DE))


def test_glossaries_reach_the_disk_and_callers_text_does_not(service):
    for no_store in True, False:
        service.client.translate([f"a {TEXT}"], **EN_DE, no_store=no_store)
    service.client.put_glossary("shop", {"scarf": "Schal"})

    def on_disk():
        return b"".join(each.read_bytes() for each in service.folder.rglob("*") if each.is_file())

    wait_until(lambda: b"Schal" in on_disk())
    assert b"zebra" not in on_disk().lower()
