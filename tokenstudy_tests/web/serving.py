"""A real `tokenstudy serve` on a free port, and plain HTTP to it."""

import http.client
import json
import re
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

PATIENCE = 180  # seconds; other tests share the cores


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    output: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def request(self, path, body=None, headers=None):
        """The status, the headers and the text. With a body it is a POST."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            sent = ({} if body is None else {"Content-Type": "application/json"}) | (headers or {})
            connection.request("GET" if body is None else "POST", path, body, sent)
            response = connection.getresponse()
            return response.status, response.headers, response.read().decode()

    def ask(self, name, **question):
        return json.loads(self.request(f"/api/{name}", json.dumps(question))[2])

    def cut(self, tokenizer, **subject):
        return self.ask("cuts", tokenizers=[tokenizer], **subject)["cuts"][0]


@contextmanager
def serving(arguments, folder, output, environment=None):
    """All that it prints goes to the file `output`."""
    command = [sys.executable, "-m", "tokenstudy", "serve", *arguments, "--port", "0"]
    with output.open("w") as file:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(r"http://127\.0\.0\.1:(\d+)/", output.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, output.read_text()
            time.sleep(0.01)
        yield Server(process, int(found[1]), output)
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
