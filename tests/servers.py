"""Servers on loopback: a stand-in for the Hugging Face Hub, and the means to run any handler."""

import hashlib
import json
import re
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from conftest import python

# Put before a script to make any connection that leaves the machine fail.
LOOPBACK_ONLY = """
import sys
def guard(event, arguments):
    host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0] if event == "socket.connect" else None
    assert host in (None, "127.0.0.1"), f"tried to reach {host}"
sys.addaudithook(guard)
"""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


def _listening(handler, port):
    """A test in another process may have a fixed port for a while."""
    for _ in range(1200):
        with suppress(OSError):
            return ThreadingHTTPServer(("127.0.0.1", port), handler)
        time.sleep(0.1)
    raise TimeoutError(f"The port {port} stays taken.")


@contextmanager
def serve(handler, port=0):
    server = _listening(handler, port)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


def closed_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


def against(address, home, script):
    """The Hub's clients read their settings when they are imported, so each script gets a new process."""
    settings = {"HF_ENDPOINT": address, "HF_HOME": home, "HF_HUB_CACHE": home / "hub", "HF_UPDATE_DOWNLOAD_COUNTS": 0}
    return json.loads(python("-c", f"{LOOPBACK_ONLY}\nimport icl, json\n{script}", ICL_DATA="", **settings))


def hub(repos, log):
    """`repos` maps (id, revision) to {path: bytes}. `log` receives each file that is downloaded.

    The files of the owner `gated` are listed, and refused.
    """
    commits = {key: hashlib.sha1(repr(key).encode()).hexdigest() for key in repos}

    def entries(files):
        listed = [
            {"type": "file", "path": path, "size": len(b), "oid": hashlib.sha1(b).hexdigest()}
            for path, b in files.items()
        ]
        folders = {path.rpartition("/")[0] for path in files} - {""}
        return listed + [{"type": "directory", "path": folder, "size": 0, "oid": "0" * 40} for folder in folders]

    class Hub(Handler):
        def answer(self):
            url = urlsplit(self.path)
            form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            route = re.fullmatch(
                r"(?:/api)?(?:/datasets|/models)?/([^/]+/[^/]+)(?:/([a-z-]+)/([^/]+)/?(.*))?", url.path
            )
            repo, verb, revision, path = (unquote(part or "") for part in route.groups()) if route else [""] * 4
            key = next((k for k, sha in commits.items() if k[0] == repo and (revision or "main") in (k[1], sha)), None)
            if key is None:
                return self.reply(
                    404, {}, {"X-Error-Code": "RevisionNotFound" if repo in dict(list(repos)) else "RepoNotFound"}
                )
            files, commit = repos[key], {"X-Repo-Commit": commits[key]}
            if verb in ("", "revision"):
                return self.reply(200, {"id": repo, "sha": commits[key], "siblings": [{"rfilename": f} for f in files]})
            if verb == "paths-info":
                return self.reply(200, [e for e in entries(files) if f"paths={e['path']}" in unquote(form).split("&")])
            if verb == "tree":
                below = [e for e in entries(files) if e["path"].startswith(f"{path}/" if path else "")]
                deep = "recursive=true" in url.query.lower()
                return self.reply(200, [e for e in below if deep or e["path"].rpartition("/")[0] == path])
            if repo.startswith("gated/"):
                return self.reply(401, {}, {"X-Error-Code": "GatedRepo"})
            if path not in files:
                return self.reply(404, {}, {"X-Error-Code": "EntryNotFound"} | commit)
            log.extend([(repo, path)] * (self.command == "GET"))
            return self.reply(200, files[path], {"ETag": f'"{hashlib.sha256(files[path]).hexdigest()}"'} | commit)

        do_GET = do_HEAD = do_POST = answer

    return Hub
