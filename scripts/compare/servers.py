"""The leanest way that each agent has of running many sessions: one server, and no interface.

Each function starts the server, and gives a function that begins a session with a prompt and returns at once.
"""

import base64
import itertools
import json
import queue
import secrets
import subprocess
import threading
import urllib.request
from collections.abc import Callable

from rig import PATIENCE_S, Failure, Rig
from script import Json

Begin = Callable[[str], None]


def start(rig: Rig, arguments: list[str], env: dict[str, str]) -> tuple[subprocess.Popen[str], queue.Queue[str]]:
    """Gives the server and the lines that it prints. The rig ends it, with the agent's other processes."""
    server = subprocess.Popen(
        [rig.binary, *arguments],
        cwd=rig.project,
        env=rig.env | env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    # Only the lines that come while sessions are begun are read. The rest must not hold the server up.
    lines: queue.Queue[str] = queue.Queue(maxsize=100_000)

    def drain() -> None:
        assert server.stdout
        for line in server.stdout:
            if not lines.full():
                lines.put(line)

    threading.Thread(target=drain, daemon=True).start()
    return server, lines


def next_line(lines: queue.Queue[str]) -> str:
    try:
        return lines.get(timeout=PATIENCE_S)
    except queue.Empty:
        raise Failure("the server does not answer") from None


def skein(rig: Rig) -> Begin:
    return lambda prompt: rig.run(rig.binary, "spawn", "--no-worktree", *rig.profile.sandbox, prompt)


def codex(rig: Rig) -> Begin:
    """`codex app-server`, with a thread for each session."""
    server, lines = start(rig, ["app-server"], {})
    ids = itertools.count()

    def send(message: Json) -> None:
        print(json.dumps(message), file=server.stdin, flush=True)

    def ask(method: str, params: Json) -> Json:
        number = next(ids)
        send({"id": number, "method": method, "params": params})
        while True:
            message = json.loads(next_line(lines))
            if message.get("id") == number and "method" not in message:
                if "error" in message:
                    raise Failure(f"{method}: {message['error']}")
                return dict(message["result"])

    def begin(prompt: str) -> None:
        thread = ask("thread/start", {"cwd": str(rig.project), "sandbox": "workspace-write"})["thread"]
        ask("turn/start", {"threadId": thread["id"], "input": [{"type": "text", "text": prompt}]})

    ask("initialize", {"clientInfo": {"name": "compare", "version": "1"}})
    send({"method": "initialized"})
    return begin


def opencode2(rig: Rig) -> Begin:
    """`opencode serve`, through its HTTP API."""
    password = secrets.token_hex()
    _, lines = start(rig, ["serve", "--hostname", "127.0.0.1"], {"OPENCODE_SERVER_PASSWORD": password})
    while "listening on" not in (line := next_line(lines)):
        pass
    url = line.split()[-1]
    login = base64.b64encode(f"opencode:{password}".encode()).decode()
    headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(path: str, body: Json) -> Json:
        request = urllib.request.Request(url + path, json.dumps(body).encode(), headers)
        with opener.open(request, timeout=PATIENCE_S) as response:
            return dict(json.load(response)["data"])

    def begin(prompt: str) -> None:
        session = post("/api/session", {"location": {"directory": str(rig.project)}})
        post(f"/api/session/{session['id']}/prompt", {"text": prompt})

    return begin


SERVERS: dict[str, Callable[[Rig], Begin]] = {"skein": skein, "codex": codex, "opencode2": opencode2}
