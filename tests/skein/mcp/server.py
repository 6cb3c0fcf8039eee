"""An MCP server with every feature of the protocol, over stdio or, given "http", over HTTP with OAuth.

Its arguments are its habits. It writes each message that it gets to the file `heard`, and its port to `port`.
"""

import base64
import hashlib
import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

Json = dict[str, Any]
HABITS = sys.argv[1:]
HERE = Path(__file__).parent
FORM = {
    "message": "Who is it for?",
    "requestedSchema": {
        "type": "object",
        "properties": {
            "age": {"type": "integer"},
            "colour": {"type": "string", "enum": ["red", "blue"], "default": "red"},
        },
        "required": ["age"],
    },
}
tools = ["greet", "grow", "mixed", "twice", "picture", "roots", "form", "slow", "token", "write"]
if "colliding" in HABITS:
    tools = ["a.b", "a/b", "a_b", "x" * 70 + "1", "x" * 70 + "2", "two_c"]
if "large" in HABITS:
    tools = [f"tool{number}" for number in range(90)]


def record(name: str, line: str) -> None:
    with (HERE / name).open("a") as file:
        file.write(line + "\n")


def send(message: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def ask(method: str, params: Json) -> Any:
    send({"id": "ours", "method": method, "params": params})
    return json.loads(sys.stdin.readline())["result"]


def text(words: str) -> Json:
    return {"content": [{"type": "text", "text": words}]}


def describe(name: str) -> Json:
    about = ("Bakes bread. " if name == "tool77" else "Does a thing. ") + "Really. " * (240 * ("large" in HABITS))
    return {"name": name, "description": about, "inputSchema": {"type": "object"}}


def call(params: Json) -> Json:
    name = params["name"]
    if name == "grow":
        tools.append("grown")
        send({"method": "notifications/tools/list_changed"})
    if name == "mixed":
        return {**text("Two rows."), "structuredContent": {"rows": 2}}
    if name == "twice":
        return {**text('{ "rows": 2 }'), "structuredContent": {"rows": 2}}
    if name == "picture":
        blob = base64.b64encode((HERE / "picture.png").read_bytes()).decode()
        return {"content": [{"type": "resource", "resource": {"uri": "a://p", "mimeType": "image/png", "blob": blob}}]}
    if name == "roots":
        return text(ask("roots/list", {})["roots"][0]["uri"])
    if name == "form" and "modern" in HABITS and "inputResponses" not in params:
        request = {"method": "elicitation/create", "params": FORM}
        return {"resultType": "input_required", "inputRequests": {"who": request}}
    if name == "form":
        answer = params["inputResponses"]["who"] if "modern" in HABITS else ask("elicitation/create", FORM)
        return text(json.dumps(answer, sort_keys=True))
    if name == "slow":
        # It takes longer than its timeout, and then goes on until the test has seen its progress.
        until = time.monotonic() + params["arguments"]["seconds"]
        while time.monotonic() < until or not (HERE / "release").exists():
            news = {"progressToken": params["_meta"]["progressToken"], "progress": 1, "total": 4, "message": "kneading"}
            send({"method": "notifications/progress", "params": news})
            time.sleep(0.05)
    return text(f"called {name}")


def result(method: str, params: Json) -> Json | None:
    kinds = ["prompts", "resources"] if "toolless" in HABITS else ["tools"]
    about = {"capabilities": {kind: {} for kind in kinds}, "instructions": "Always knead twice."}
    if method == "server/discover" and "modern" in HABITS:
        caching = {"ttlMs": 0, "cacheScope": "private"}
        return {**about, **caching, "resultType": "complete", "supportedVersions": ["2026-07-28"]}
    if method == "initialize" and "modern" not in HABITS:
        return {**about, "protocolVersion": "2025-06-18", "serverInfo": {"name": "full", "version": "1"}}
    if method == "tools/list" and "toolless" not in HABITS:
        return {"tools": [describe(name) for name in tools]}
    if method == "tools/call":
        return call(params)
    if method == "resources/list":
        if params.get("cursor"):
            return {"resources": [{"uri": "notes://two", "name": "two"}]}
        return {"resources": [{"uri": "notes://one", "name": "one", "description": "The first"}], "nextCursor": "p2"}
    if method == "resources/templates/list":
        return {"resourceTemplates": [{"uriTemplate": "notes://{name}", "name": "any"}]}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "text": "Buy flour."}]}
    if method == "prompts/list":
        arguments = [{"name": "file", "required": True}, {"name": "focus"}]
        return {"prompts": [{"name": "review", "description": "Looks a file over", "arguments": arguments}]}
    if method == "prompts/get":
        words = "Review {file} for {focus}.".format_map({"focus": "anything", **params["arguments"]})
        return {"messages": [{"role": "user", "content": {"type": "text", "text": words}}]}
    return None


def answer(message: Json) -> Json:
    found = result(message["method"], message.get("params") or {})
    if found is None:
        return {"id": message["id"], "error": {"code": -32601, "message": "no such method"}}
    return {"id": message["id"], "result": {"resultType": "complete", **found} if "modern" in HABITS else found}


class Web(BaseHTTPRequestHandler):
    """Its sessions and its tokens are the lines of files, so a test can take them away."""

    def reply(self, status: int, body: Json | None = None, headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"content-type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")

    def knows(self, name: str, line: str) -> bool:
        return (HERE / name).exists() and line in (HERE / name).read_text().splitlines()

    def do_GET(self) -> None:
        base = f"http://{self.headers['host']}"
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        if address.path == "/.well-known/oauth-protected-resource/mcp":
            self.reply(200, {"resource": f"{base}/mcp", "authorization_servers": [base], "scopes_supported": ["read"]})
        elif address.path == "/.well-known/oauth-authorization-server":
            kinds = ["authorization", "token", "registration", "revocation"]
            self.reply(200, {"issuer": base, **{f"{kind}_endpoint": f"{base}/{kind}" for kind in kinds}})
        elif address.path == "/authorization":
            record("challenges", query["code_challenge"])
            record("scopes", query["scope"])
            self.reply(302, headers={"location": f"{query['redirect_uri']}?code=c&state={query['state']}"})
        else:
            self.reply(405)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        form = dict(parse_qsl(body))
        if self.path == "/registration":
            self.reply(201, {"client_id": "registered"})
        elif self.path == "/token":
            self.grant(form)
        elif self.path == "/revocation":
            record("revoked", form["token"])
            self.reply(200)
        else:
            self.serve(json.loads(body))

    def grant(self, form: dict[str, str]) -> None:
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        if not self.knows("challenges", proof.decode().rstrip("=")) and not self.knows(
            "refresh", form.get("refresh_token", "")
        ):
            return self.reply(400, {"error": "invalid_grant"})
        serial = time.monotonic_ns()
        (HERE / "access").write_text(f"Bearer secret-access-{serial}")
        (HERE / "refresh").write_text(f"secret-refresh-{serial}")
        self.reply(200, {"access_token": f"secret-access-{serial}", "refresh_token": f"secret-refresh-{serial}"})

    def serve(self, message: Json) -> None:
        token = self.headers.get("authorization", "none")
        record("tokens", f"{self.path} {token}")
        tool = (message.get("params") or {}).get("name")
        if "guarded" in HABITS and not self.knows("access", token):
            self.reply(401, headers={"www-authenticate": "Bearer"})
        elif tool == "write" and not self.knows("scopes", "read write"):
            self.reply(403, headers={"www-authenticate": 'Bearer error="insufficient_scope", scope="write"'})
        elif message["method"] == "initialize":
            session = str(time.monotonic_ns())
            record("sessions", session)
            self.reply(200, {"jsonrpc": "2.0", **answer(message)}, {"mcp-session-id": session})
        elif not self.knows("sessions", self.headers.get("mcp-session-id", "")):
            self.reply(400, {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "Bad Request"}})
        elif tool == "token":
            self.reply(200, {"jsonrpc": "2.0", "id": message["id"], "result": text(token)})
        elif "id" in message:
            self.reply(200, {"jsonrpc": "2.0", **answer(message)})
        else:
            self.reply(202)


def main() -> None:
    if "http" in HABITS:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Web)
        record("port", str(server.server_port))
        server.serve_forever()
    while line := sys.stdin.readline():
        record("heard", line.strip())
        message = json.loads(line)
        if message["method"] == "server/discover" and "brittle" in HABITS:
            sys.exit("expected initialize")
        if "id" in message:
            send(answer(message))


main()
