"""Stand-ins for Mozilla's registry: a folder in its layout, and a server for it on loopback."""

import gzip
import hashlib
import json
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dragoman.neural.loading.marian_binary import find_marian_files


def real_models(data):
    return [(pair, data / "firefox" / pair, {}) for pair in ("en-pt", "pt-en")]


def write_registry(root, models):
    """Each model is a direction, its folder, and any fields of its entry that are not the usual."""
    listed, stored = {}, {}

    def entry(path):
        if path not in stored:
            name, content = f"models/{len(stored)}/{path.name}.gz", path.read_bytes()
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(gzip.compress(content, 1))
            facts = len(content), hashlib.sha256(content).hexdigest()
            stored[path] = dict(
                zip(("path", "uncompressedSize", "uncompressedHash"), (name, *facts), strict=True)
            )
        return stored[path]

    for direction, folder, fields in models:
        found, (source, target) = find_marian_files(folder), direction.split("-")
        files = {"model": entry(found.model)}
        sides = [
            {"path": entry(x)["path"]} for x in (found.source_vocabulary, found.target_vocabulary)
        ]
        if sides[0] == sides[1]:
            files["vocab"] = sides[0]
        else:
            files["srcVocab"], files["trgVocab"] = sides
        usual = {"architecture": "tiny", "releaseStatus": "Release", "files": files}
        languages = {"sourceLanguage": source, "targetLanguage": target}
        listed.setdefault(direction, []).append(usual | languages | fields)
    (root / "models.json").write_text(json.dumps({"baseUrl": "", "models": listed}))
    return root


class RegistryServer(ThreadingHTTPServer):
    """Serves a folder. `fault` says how it mistreats the files whose paths hold `victim`."""

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.url = root, f"http://127.0.0.1:{self.server_port}/models.json"
        self.requests, self.fault, self.victim = Counter(), "", ".bin"
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that gives up is expected."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests[self.path] += 1
        fault = server.fault if server.victim in self.path else ""
        if fault == "silent":
            return server.stopped.wait(30)
        if fault == "missing":
            return self.send_error(404)
        content = (server.root / self.path.lstrip("/")).read_bytes()
        if fault in ("wrong", "longer", "shorter"):
            plain = gzip.decompress(content)
            changed = {"wrong": plain[::-1], "longer": plain * 50, "shorter": plain[:-9]}
            content = gzip.compress(changed[fault])
        if fault == "a web page":
            content = b"<html>Sign in to this network.</html>"
        self.send_response(200)
        if fault != "cut with no length":
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if fault in ("cut", "cut with no length", "stalled"):
            self.wfile.write(content[: len(content) // 2])
            server.stopped.wait(30 if fault == "stalled" else 0)
        elif fault == "dripping":
            for place in range(min(len(content), 600)):
                self.wfile.write(content[place : place + 1])
                server.stopped.wait(0.05)
        else:
            time.sleep(1 if fault == "late" else 0)
            self.wfile.write(content)

    def log_message(self, *_):
        pass
