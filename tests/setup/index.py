"""A package index on loopback, with made-up releases and the days on which they came out."""

import io
import json
import threading
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PURE = ["py3-none-any"]
_PLATFORMS = "manylinux2014_x86_64.manylinux2014_aarch64.macosx_10_9_universal2.win_amd64"
OLD_PYTHONS = [f"cp3{minor}-cp3{minor}-{_PLATFORMS}" for minor in (7, 8, 9)]
NEW_PYTHONS = [f"cp3{minor}-cp3{minor}-{_PLATFORMS}" for minor in range(10, 16)]


def wheel(name, version, tag, requires, python=">=3", source="", files=None):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata.append(f"Requires-Python: {python}")
    metadata += [f"Requires-Dist: {line}" for line in requires]
    metadata += ["Provides-Extra: " + line.split('"')[1] for line in requires if "extra" in line]
    files = {
        f"{module}/__init__.py": f"__version__ = {version!r}\n{source}",
        **(files or {}),
        f"{info}/METADATA": "\n".join(metadata) + "\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{module}-{version}-{tag}.whl", content.getvalue()


def notebook(*sources):
    code = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [{**code, "source": source} for source in sources]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 0}).encode()


class Index(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.url = f"http://127.0.0.1:{self.server_port}/simple"
        self.listings, self.files, self.asked = {}, {}, set()
        #: How many more requests for a name get "503 Service Unavailable".
        self.outages = Counter()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def publish(self, release, day, tags=PURE, requires=(), **metadata):
        name, version = release.split("==")
        for tag in tags:
            self.add_file(name, day, *wheel(name, version, tag, requires, **metadata))

    def add_file(self, name, day, filename, content):
        self.files[filename] = content
        entry = {"filename": filename, "url": f"/files/{filename}", "hashes": {}}
        self.listings.setdefault(name, []).append({**entry, "upload-time": f"{day}T12:00:00Z"})


class Request(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.strip("/").partition("/")[2]
        self.server.asked.add(name)
        if name in self.server.files:
            body, kind = self.server.files[name], "application/octet-stream"
        elif name in self.server.listings:
            page = {"meta": {"api-version": "1.1"}, "name": name}
            body = json.dumps({**page, "files": self.server.listings[name]}).encode()
            kind = "application/vnd.pypi.simple.v1+json"
        else:
            body, kind = b"", "text/plain"
        self.server.outages[name] -= 1
        self.send_response(503 if self.server.outages[name] >= 0 else 200 if body else 404)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *details):
        """uv asks for hundreds of pages."""
