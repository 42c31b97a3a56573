"""Enough of the Hub's HTTP interface, on loopback, for the real clients to push and load."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_StandInSecret0123456789"
USER = "me"  # whom the token belongs to
DROP = "drop the connection"


def sha(content):
    return hashlib.sha1(content).hexdigest()


@dataclass
class Repository:
    private: bool
    files: dict = field(default_factory=dict)
    commits: list = field(default_factory=list)

    @property
    def head(self):
        return sha(repr((id(self), self.commits)).encode())


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.large_files = {}, {}
        self.faults = {}  # part of a path: the statuses that its next requests get
        self.fault_headers = {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, content, status=200, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(content)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def route(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        credentials = self.headers.get("Authorization", "")
        fault = next(
            (faults.pop(0) for part, faults in hub.faults.items() if part in path and faults), None
        )
        if fault == DROP:
            return self.connection.close()
        if fault:  # echoing the token, as a careless proxy might
            return self.reply({"error": f"no luck with {credentials}"}, fault, **hub.fault_headers)
        if path.startswith("/large/"):
            hub.large_files[path.removeprefix("/large/")] = body
            return self.reply({})
        if self.command == "POST" and credentials != f"Bearer {TOKEN}" and "paths-info" not in path:
            return self.reply({"error": "bad token"}, 401)
        if path == "/api/validate-yaml":
            if b"license: made-up" in body:
                return self.reply({"errors": [{"message": '"license" must be one of mit'}]}, 400)
            return self.reply({})
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = (
                "datasets/" * (asked.get("type") == "dataset")
                + f"{asked['organization'] or USER}/{asked['name']}"
            )
            private = asked.get("private") or asked.get("visibility") == "private"
            hub.repositories.setdefault(name, Repository(bool(private)))
            return self.reply({"url": f"{hub.url}/{name}"})
        match = re.fullmatch(
            r"/(?:api/)?(?:models/)?((?:datasets/)?[^/]+/[^/]+?)(?:\.git)?(?:/(.*))?", path
        )
        if not match or match[1] not in hub.repositories:
            return self.reply({"error": "no such repository"}, 404, X_Error_Code="RepoNotFound")
        action, _, rest = (match[2] or "revision").partition("/")
        handle = getattr(self, f"on_{action.replace('-', '_')}", None)
        if handle is None:
            return self.reply({"error": "no such route"}, 404)
        return handle(match[1], hub.repositories[match[1]], rest.partition("/")[2], body)

    do_GET = do_HEAD = do_POST = do_PUT = route

    def on_revision(self, name, repository, _path, _body):
        siblings = [{"rfilename": file} for file in repository.files]
        about = {"id": name.removeprefix("datasets/"), "private": repository.private}
        self.reply(about | {"sha": repository.head, "siblings": siblings})

    def on_branch(self, *_):
        self.reply({})

    def entries(self, repository):
        folders = {file.rpartition("/")[0] for file in repository.files} - {""}
        return [{"type": "directory", "path": x, "oid": sha(x.encode())} for x in folders] + [
            {"type": "file", "path": file, "size": len(content), "oid": sha(content)}
            for file, content in repository.files.items()
        ]

    def on_tree(self, _name, repository, path, _body):
        below = [
            x for x in self.entries(repository) if x["path"].startswith(f"{path}/".lstrip("/"))
        ]
        if path and not below:
            return self.reply({}, 404, X_Error_Code="EntryNotFound")
        recursive = "recursive=true" in self.path.lower()
        return self.reply([x for x in below if recursive or x["path"].rpartition("/")[0] == path])

    def on_paths_info(self, _name, repository, _path, body):
        asked = unquote(body.decode())
        self.reply(
            [
                x
                for x in self.entries(repository)
                if re.search(f"={re.escape(x['path'])}(&|$)", asked)
            ]
        )

    def on_resolve(self, _name, repository, path, _body):
        if path not in repository.files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=repository.head)
        content = repository.files[path]
        headers = {"ETag": f'"{sha(content)}"', "X_Repo_Commit": repository.head}
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            return self.reply(content[int(span[1]) : int(span[2]) + 1], 206, **headers)
        return self.reply(content, **headers)

    def on_preupload(self, _name, _repository, _path, body):
        files = json.loads(body)["files"]
        for file in files:
            large = file["path"].endswith((".safetensors", ".arrow"))
            file.update(uploadMode="lfs" if large else "regular", shouldIgnore=False)
        self.reply({"files": files})

    def on_info(self, _name, _repository, _path, body):
        objects = json.loads(body)["objects"]
        for each in objects:
            each["actions"] = {"upload": {"href": f"{self.server.url}/large/{each['oid']}"}}
        self.reply({"objects": objects})

    def on_commit(self, name, repository, _path, body):
        for line in map(json.loads, body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header":
                repository.commits.append(value["summary"])
            elif kind == "file":
                repository.files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                repository.files[value["path"]] = self.server.large_files[value["oid"]]
            else:
                del repository.files[value["path"]]
        url = f"{self.server.url}/{name}/commit/{repository.head}"
        self.reply({"commitUrl": url, "commitOid": repository.head})
