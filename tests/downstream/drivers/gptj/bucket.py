"""A local mock of Google Cloud Storage, which keeps gs://BUCKET/NAME in FOLDER/BUCKET/NAME.

    python bucket.py FOLDER PORT

Google's client talks to it when STORAGE_EMULATOR_HOST is http://127.0.0.1:PORT. It serves what
GPT-J's scripts ask for: reading, writing in one piece, listing and deleting.
"""

import base64
import json
import re
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import google_crc32c

ADDRESS = re.compile(r"(?:/download|/upload)?/storage/v1/b/([^/]+)(?:/o(?:/(.+))?)?")


class Server(ThreadingHTTPServer):
    request_queue_size = 64  # a checkpoint is written from 16 threads

    def __init__(self, folder, port=0):
        super().__init__(("127.0.0.1", port), Request)
        self.folder = Path(folder).resolve()
        self.url = f"http://127.0.0.1:{self.server_port}"


class Request(BaseHTTPRequestHandler):
    def parse_request(self):
        if not super().parse_request():
            return False
        url = urlsplit(self.path)
        address = ADDRESS.fullmatch(url.path)
        self.query = dict(parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if address:
            self.bucket = self.server.folder / address[1]
            self.file = (self.bucket / unquote(address[2] or "")).resolve()
            if self.server.folder in self.file.parents:
                return True
        self.send_error(HTTPStatus.BAD_REQUEST)
        return False

    def do_GET(self):
        if "prefix" in self.query:
            found = [self.describe(file) for file in self.bucket.rglob("*") if file.is_file()]
            items = [item for item in found if item["name"].startswith(self.query["prefix"])]
            self.reply_json({"items": items})
        elif not self.file.is_file():
            self.reply(HTTPStatus.NOT_FOUND)
        elif self.query.get("alt") == "media":
            self.download()
        else:
            self.reply_json(self.describe(self.file))

    def download(self):
        content = self.file.read_bytes()
        first, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")
        part = content[int(first) : int(last or len(content)) + 1]
        if not part:
            return self.reply(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE)
        span = f"bytes {first}-{int(first) + len(part) - 1}/{len(content)}"
        self.reply(HTTPStatus.PARTIAL_CONTENT, part, {"Content-Range": span})

    def do_POST(self):
        """Begins an upload, by saying where to put the content."""
        name = quote(json.loads(self.body)["name"], safe="")
        location = f"{self.server.url}/upload/storage/v1/b/{self.bucket.name}/o/{name}"
        self.reply(HTTPStatus.OK, headers={"Location": location})

    def do_PUT(self):
        if not self.headers["Content-Range"].endswith(f"/{len(self.body)}"):
            return self.send_error(HTTPStatus.NOT_IMPLEMENTED, "this mock takes small files only")
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_bytes(self.body)
        self.reply_json(self.describe(self.file))

    def do_DELETE(self):
        self.file.unlink()
        self.reply(HTTPStatus.NO_CONTENT)

    def describe(self, file):
        content = file.read_bytes()
        return {
            "name": file.relative_to(self.bucket).as_posix(),
            "size": str(len(content)),
            "crc32c": base64.b64encode(google_crc32c.Checksum(content).digest()).decode(),
        }

    def reply_json(self, value):
        self.reply(HTTPStatus.OK, json.dumps(value).encode(), {"Content-Type": "application/json"})

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, *details):
        """A checkpoint alone would print 256 lines."""


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    Server(sys.argv[1], int(sys.argv[2])).serve_forever()
