"""Runs MCP's client conformance suite against a skein binary, with a scripted model.

    python3 scripts/mcp_conformance.py target/debug/skein PATH/TO/conformance [SCENARIO...]

The suite is the npm package @modelcontextprotocol/conformance, and needs Node 22. For each scenario it starts a server
on loopback and runs this script again as the client, which does what a user would: it adds the server, starts a task
that calls every tool, agrees to each question, and logs in when skein says to.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# These are extensions to the protocol that skein does not have.
EXPECTED_TO_FAIL = {"auth/client-credentials-jwt", "auth/cross-app-access-complete-flow"}

# The suite expects a client to have this document. skein has none of its own, so the user names one.
CLIENT_METADATA = "https://conformance-test.local/client-metadata.json"

# skein never logs in by itself, so this is the patience of the user.
LOGINS_MAX = 2
NEEDS_YOU = 4


class Model(BaseHTTPRequestHandler):
    """Calls each of the server's tools once, and then repeats their results."""

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        tools = [tool["function"] for tool in body.get("tools", []) if tool["function"]["name"].startswith("suite_")]
        delta: Json = {"content": f"Results: {results}"}
        if len(results) < len(tools):
            tool = tools[len(results)]
            arguments = json.dumps({name: 2 for name in tool["parameters"].get("required", [])})
            call = {"index": 0, "id": f"c{len(results)}", "function": {"name": tool["name"], "arguments": arguments}}
            delta = {"tool_calls": [call]}
        choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if "tool_calls" in delta else "stop"}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


class User:
    def __init__(self, binary: str, folder: Path, model_port: int) -> None:
        self.binary = binary
        self.project = folder / "project"
        self.project.mkdir()
        self.scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
        self.context: Json = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "SKEIN_HOME": str(folder / "skein"),
            "SKEIN_OFFLINE": "1",
            "SKEIN_MODEL": "openai/scripted",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{model_port}/v1",
            "OPENAI_API_KEY": "scripted",
            "APP_SECRET": self.context.get("client_secret", ""),
        }

    def start(self, *words: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [self.binary, *words],
            cwd=self.project,
            env=self.env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def run(self, *words: str) -> tuple[int, str]:
        process = self.start(*words)
        output, _ = process.communicate()
        print(f"$ skein {shlex.join(words)}\n{output}")
        return process.returncode, output

    def log_in(self) -> bool:
        flags = []
        if self.scenario == "auth/basic-cimd":
            flags = ["--client-id", CLIENT_METADATA]
        elif "client_secret" in self.context:
            flags = ["--client-id", self.context["client_id"], "--client-secret-env", "APP_SECRET"]
            if "client-credentials" in self.scenario:
                flags.append("--client-credentials")
        process = self.start("mcp", "login", "suite", *flags)
        assert process.stdout
        for line in process.stdout:
            print(line, end="")
            if line.startswith("http://localhost:"):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(line.strip()).close()
        return process.wait() == 0

    def work(self, name: str) -> str:
        """Gives the transcript of a task that calls every tool."""
        self.run("spawn", "--no-worktree", "--yes", "--name", name, "Call every tool.")
        while (status := self.run("wait", name)[0]) == NEEDS_YOU:
            self.run("approve", name)
        assert status == 0
        return self.run("export", name)[1]

    def succeeds(self, url: str) -> bool:
        self.run("mcp", "add", "suite", url)
        for logins in range(LOGINS_MAX + 1):
            transcript = self.work(f"try{logins}")
            if "skein mcp login suite" not in transcript:
                return not re.search("has no tools for now|Outcome unknown|Nothing was run", transcript)
            if logins == LOGINS_MAX or not self.log_in():
                break
        return False


def be_client(binary: str, url: str) -> bool:
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        user = User(binary, Path(folder), model.server_port)
        try:
            return user.succeeds(url)
        finally:
            user.run("stop")


def run_suite(binary: str, suite: str, scenarios: list[str]) -> bool:
    listed = subprocess.run([suite, "list", "--client"], capture_output=True, text=True, check=True).stdout
    client = shlex.join([sys.executable, __file__, "--client", str(Path(binary).resolve())])
    is_as_expected = True
    for scenario in scenarios or re.findall(r"^ +- (\S+)", listed, re.MULTILINE):
        command = [suite, "client", "--command", client, "--scenario", scenario, "--timeout", "120000"]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        print("pass" if ran.returncode == 0 else "FAIL", scenario, flush=True)
        if ran.returncode != 0 and scenario not in EXPECTED_TO_FAIL:
            print(ran.stdout, ran.stderr)
            is_as_expected = False
    return is_as_expected


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--client", binary, url]:
            sys.exit(0 if be_client(binary, url) else 1)
        case [binary, suite, *scenarios]:
            sys.exit(0 if run_suite(binary, suite, scenarios) else 1)
        case _:
            sys.exit(__doc__)
