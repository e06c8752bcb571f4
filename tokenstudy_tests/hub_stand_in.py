"""A small dataset hub on loopback, which the real hub client talks to.

    with HubStandIn() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        commit = hub.publish("lab/news", {"data/train.jsonl": b'{"text": "..."}\\n'})
        hub.down = True

It answers the three requests that reading needs: a revision's description, a folder's listing, and a range of a file.
"""

import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

_ROUTES = [
    re.compile(r"/api/datasets/(?P<repo>[^/]+/[^/]+)(?:/revision/(?P<revision>[^/]+))?"),
    re.compile(r"/api/datasets/(?P<repo>[^/]+/[^/]+)/tree/(?P<revision>[^/]+)/?(?P<folder>.*)"),
    re.compile(r"/datasets/(?P<repo>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<file>.+)"),
]


@dataclass
class Repository:
    commits: dict = field(default_factory=dict)  # commit -> (files, card)
    branches: dict = field(default_factory=dict)
    token: str | None = None  # set for a gated dataset


class HubStandIn:
    def __init__(self):
        self.repositories = {}
        self.down = False  # every request gets 503
        self.failing_downloads = 0  # this many of the next downloads get 503
        self.requests = []
        self.downloaded_bytes = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        """From now on connections are refused."""
        self._server.shutdown()
        self._server.server_close()

    def publish(self, repo, files, *, branch="main", card=None, token=None):
        """Move `branch` to a new commit that holds exactly `files` (name -> bytes), and return the commit."""
        repository = self.repositories.setdefault(repo, Repository())
        commit = hashlib.sha1(f"{repo} {len(repository.commits)}".encode()).hexdigest()
        repository.commits[commit] = (dict(files), card)
        repository.branches[branch] = commit
        repository.token = token
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server.hub
        path = urlsplit(self.path).path
        hub.requests.append(path)
        if hub.down:
            return self._answer(503)
        match = next(filter(None, (route.fullmatch(path) for route in _ROUTES)), None)
        parts = {name: unquote(value or "") for name, value in match.groupdict().items()} if match else {}
        repository = hub.repositories.get(parts.get("repo"))
        if repository is None:
            return self._answer(404, headers={"X-Error-Code": "RepoNotFound"})
        commit = repository.branches.get(parts["revision"] or "main", parts["revision"])
        if commit not in repository.commits:
            return self._answer(404, headers={"X-Error-Code": "RevisionNotFound"})
        files, card = repository.commits[commit]
        if "file" in parts:
            return self._download(repository, files.get(parts["file"]))
        if "folder" in parts:
            return self._answer(200, json.dumps(_listing(files, parts["folder"])).encode())
        siblings = [{"rfilename": name} for name in files]
        description = {"id": parts["repo"], "sha": commit, "siblings": siblings, "cardData": card}
        return self._answer(200, json.dumps(description).encode())

    def _download(self, repository, content):
        hub = self.server.hub
        if repository.token and self.headers["Authorization"] != f"Bearer {repository.token}":
            return self._answer(401, headers={"X-Error-Code": "GatedRepo"})
        if hub.failing_downloads:
            hub.failing_downloads -= 1
            return self._answer(503)
        if content is None:
            return self._answer(404, headers={"X-Error-Code": "EntryNotFound"})
        first, last = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"]).groups())
        part = content[first : last + 1]
        hub.downloaded_bytes += len(part)
        return self._answer(206, part, {"Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(content)}"})

    def _answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _listing(files, folder):
    prefix = f"{folder}/" if folder else ""
    entries = {}
    for name, content in files.items():
        if name.startswith(prefix):
            top, below, _ = name.removeprefix(prefix).partition("/")
            entry = {"type": "directory" if below else "file", "path": prefix + top, "size": len(content)}
            entries[top] = entry | {"oid": hashlib.sha1(content).hexdigest()}
    return list(entries.values())
