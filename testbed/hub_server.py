"""A Hugging Face Hub on loopback: enough of its dataset API for the real client, with faults on demand."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

TOKEN = "hf_loopback_write"
READ_TOKEN = "hf_loopback_read"
_REPO = r"(?P<name>[^/]+/[^/]+)"


class Refusal(Exception):
    def __init__(self, status, code="", **body):
        self.status, self.code, self.body = status, code, body


@dataclass
class Repo:
    private: bool = False
    gated: bool = False
    commits: dict = field(default_factory=dict)
    """The files of each commit by its sha, oldest first."""
    tags: dict = field(default_factory=dict)

    @property
    def head(self):
        return list(self.commits)[-1]

    def resolve(self, revision):
        sha = self.head if revision in (None, "main") else self.tags.get(revision, revision)
        if sha not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return sha

    def files(self, revision=None):
        return self.commits[self.resolve(revision)]

    def commit(self, files):
        history = repr((list(self.commits), sorted((path, _oid(path, data)) for path, data in files.items())))
        sha = hashlib.sha1(history.encode()).hexdigest()
        self.commits[sha] = files
        return sha


def _is_lfs(path):
    return path.endswith(".parquet")


def _oid(path, data):
    if _is_lfs(path):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class HubServer:
    """`before[route]` and `after[route]` are called around a request, and may raise Refusal."""

    def __init__(self):
        self.repos, self.blobs, self.before, self.after, self.requests = {}, {}, {}, {}, []
        self._lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def put(self, name, files, **settings):
        """Commit files as someone else would, creating the repository if need be. Returns the sha."""
        repo = self.repos.setdefault(name, Repo(**settings))
        return repo.commit({**(repo.files() if repo.commits else {}), **files})

    def environment(self, home):
        """For a subprocess, which must also set `datasets.config.USE_PARQUET_EXPORT = False`."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_DATASETS_CACHE": str(home / "datasets"),
            "HF_TOKEN": TOKEN,
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }


class _Handler(BaseHTTPRequestHandler):
    ROUTES = (
        ("GET", r"/api/whoami-v2", "whoami"),
        ("POST", r"/api/repos/create", "create"),
        ("POST", r"/api/validate-yaml", "validate"),
        ("PUT", r"/upload/(?P<oid>\w+)", "upload"),
        ("GET", rf"/api/datasets/{_REPO}/auth-check(?P<write>/write)?", "auth_check"),
        ("POST", rf"/api/datasets/{_REPO}/preupload/(?P<revision>[^/]+)", "preupload"),
        ("POST", rf"/datasets/{_REPO}\.git/info/lfs/objects/batch", "lfs_batch"),
        ("POST", rf"/api/datasets/{_REPO}/commit/main", "commit"),
        ("POST", rf"/api/datasets/{_REPO}/tag/(?P<revision>[^/]+)", "tag"),
        ("POST", rf"/api/datasets/{_REPO}/paths-info/(?P<revision>[^/]+)", "paths_info"),
        ("GET", rf"/api/datasets/{_REPO}/tree/(?P<revision>[^/]+)/?(?P<folder>.*)", "tree"),
        ("GET", rf"/api/datasets/{_REPO}(?:/revision/(?P<revision>[^/]+))?", "info"),
        ("GET", rf"/datasets/{_REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)", "download"),
    )

    def log_message(self, *_):
        pass

    def serve(self):
        self.hub = self.server.hub
        self.body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.status, self.extra = 200, {}
        try:
            reply = self.dispatch()
        except Refusal as refusal:
            self.status, reply = refusal.status, {"error": refusal.code or "refused", **refusal.body}
            self.extra = {"X-Error-Code": refusal.code} if refusal.code else {}
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        kind = "application/octet-stream" if isinstance(reply, bytes) else "application/json"
        try:
            self.send_response(self.status)
            for key, value in {"Content-Length": len(data), "Content-Type": kind, **self.extra}.items():
                self.send_header(key, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)
        except ConnectionError:
            pass  # A test has killed the client.

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def dispatch(self):
        for method, pattern, route in self.ROUTES:
            found = re.fullmatch(pattern, urlsplit(self.path).path)
            if found and method == self.command.replace("HEAD", "GET"):
                self.hub.requests.append(route)
                self.hub.before.get(route, lambda: None)()
                arguments = {key: unquote(value) for key, value in found.groupdict().items() if value}
                with self.hub._lock:
                    reply = getattr(self, route)(**arguments)
                self.hub.after.get(route, lambda: None)()
                return reply
        raise Refusal(404)

    def repo(self, name, write=False):
        repo, known = self.hub.repos.get(name), self.token in (TOKEN, READ_TOKEN)
        if repo is None or (repo.private and not known):
            raise Refusal(404 if known else 401, "RepoNotFound")
        if write and self.token != TOKEN:
            raise Refusal(403 if known else 401)
        return repo

    def whoami(self):
        if self.token not in (TOKEN, READ_TOKEN):
            raise Refusal(401)
        role = "write" if self.token == TOKEN else "read"
        return {"type": "user", "name": "me", "orgs": [], "auth": {"accessToken": {"role": role}}}

    def auth_check(self, name, write=None):
        self.repo(name, write=bool(write))
        return {}

    def create(self):
        self.whoami()
        asked = json.loads(self.body)
        name = f"{asked['organization']}/{asked['name']}"
        url = f"{self.hub.url}/datasets/{name}"
        if self.token != TOKEN or asked["organization"] != "me":
            raise Refusal(403)
        if name in self.hub.repos:
            raise Refusal(409, url=url)
        private = asked.get("private") or asked.get("visibility") == "private"
        self.hub.put(name, {".gitattributes": b"*.parquet filter=lfs\n"}, private=private)
        return {"url": url}

    def validate(self):
        found = re.match(r"---\n(.*?)\n---\n", json.loads(self.body)["content"], re.DOTALL)
        try:
            yaml.safe_load(found[1] if found else "")
        except yaml.YAMLError as error:
            raise Refusal(400, errors=[{"message": str(error)}]) from error
        return {"warnings": []}

    def preupload(self, name, revision):
        held = self.repo(name, write=True).files(revision)
        return {
            "files": [
                {
                    "path": path,
                    "uploadMode": "lfs" if _is_lfs(path) else "regular",
                    "shouldIgnore": False,
                    "oid": _oid(path, held[path]) if path in held else None,
                }
                for path in (file["path"] for file in json.loads(self.body)["files"])
            ]
        }

    def lfs_batch(self, name):
        self.repo(name, write=True)
        objects = json.loads(self.body)["objects"]
        for blob in objects:
            if blob["oid"] not in self.hub.blobs:
                blob["actions"] = {"upload": {"href": f"{self.hub.url}/upload/{blob['oid']}"}}
        return {"transfer": "basic", "objects": objects}

    def upload(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise Refusal(400)
        self.hub.blobs[oid] = self.body
        return {}

    def commit(self, name):
        repo = self.repo(name, write=True)
        files = dict(repo.files())
        for line in map(json.loads, self.body.splitlines()):
            key, value = line["key"], line["value"]
            if key == "header" and value.get("parentCommit", repo.head) != repo.head:
                raise Refusal(412)
            if key == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                if value["oid"] not in self.hub.blobs:
                    raise Refusal(422)
                files[value["path"]] = self.hub.blobs[value["oid"]]
            elif key == "deletedFile" and files.pop(value["path"], None) is None:
                raise Refusal(404, "EntryNotFound")
        sha = repo.commit(files)
        return {"commitOid": sha, "commitUrl": f"{self.hub.url}/datasets/{name}/commit/{sha}"}

    def tag(self, name, revision):
        repo, tag = self.repo(name, write=True), json.loads(self.body)["tag"]
        if tag in repo.tags:
            raise Refusal(409)
        repo.tags[tag] = repo.resolve(revision)
        return {}

    def info(self, name, revision=None):
        repo = self.repo(name)
        siblings = [{"rfilename": path} for path in repo.files(revision)]
        facts = {"private": repo.private, "gated": repo.gated and "manual", "siblings": siblings}
        return {"id": name, "sha": repo.resolve(revision), **facts}

    def entries(self, name, revision):
        found = {}
        for path, data in self.repo(name).files(revision).items():
            found[path] = {"type": "file", "path": path, "size": len(data), "oid": _oid(path, data)[:40]}
            if _is_lfs(path):
                found[path]["lfs"] = {"oid": _oid(path, data), "size": len(data), "pointerSize": 130}
            while path := path.rpartition("/")[0]:
                found[path] = {"type": "directory", "path": path, "size": 0, "oid": "0" * 40}
        return found

    def tree(self, name, revision, folder=""):
        entries = self.entries(name, revision)
        if folder and entries.get(folder, {}).get("type") != "directory":
            raise Refusal(404, "EntryNotFound")
        if "recursive=true" in self.path.lower():
            return [entry for path, entry in entries.items() if not folder or path.startswith(f"{folder}/")]
        return [entry for path, entry in entries.items() if path.rpartition("/")[0] == folder]

    def paths_info(self, name, revision):
        text = self.body.decode()
        paths = (json.loads(text) if text.startswith("{") else parse_qs(text))["paths"]
        return [entry for path, entry in self.entries(name, revision).items() if path in paths]

    def download(self, name, revision, path):
        repo = self.repo(name)
        if repo.gated:
            raise Refusal(403, "GatedRepo")
        if (data := repo.files(revision).get(path)) is None:
            raise Refusal(404, "EntryNotFound")
        self.extra = {"ETag": f'"{_oid(path, data)}"', "X-Repo-Commit": repo.resolve(revision)}
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            start, end = int(wanted[1]), min(int(wanted[2] or len(data)) + 1, len(data))
            self.status, self.extra["Content-Range"] = 206, f"bytes {start}-{end - 1}/{len(data)}"
            return data[start:end]
        return data
