"""A scripted model on loopback, for Chat Completions and Responses: `model.py AGENT WORKLOAD ROUNDS`.

It prints its URL. `GET /progress` says how far each job is.
"""

import contextlib
import dataclasses
import itertools
import json
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import prose
from profiles import PROFILES
from script import Json, Script, Step, Workload

MODEL = "scripted"
BYTES_PER_TOKEN = 4


@dataclass
class Reply:
    id: str
    tokens_in: int
    step: Step

    def usage(self, name_in: str, name_out: str) -> Json:
        tokens_out = 1 + len(self.step.text + self.step.reasoning) // BYTES_PER_TOKEN
        return {name_in: self.tokens_in, name_out: tokens_out, "total_tokens": self.tokens_in + tokens_out}

    def deltas(self, text: str) -> Iterator[str]:
        for delta in prose.fragments(text):
            yield delta
            if self.step.gap_s:
                time.sleep(self.step.gap_s)


def chat(reply: Reply) -> Iterator[Json]:
    head = {"id": f"chatcmpl-{reply.id}", "object": "chat.completion.chunk", "created": 0, "model": MODEL}

    def chunk(delta: Json, finish: str | None = None) -> Json:
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant"})
    yield from (chunk({"reasoning_content": delta}) for delta in reply.deltas(reply.step.reasoning))
    yield from (chunk({"content": delta}) for delta in reply.deltas(reply.step.text))
    if call := reply.step.call:
        function = {"name": call.name, "arguments": ""}
        yield chunk({"tool_calls": [{"index": 0, "id": call.id, "type": "function", "function": function}]})
        for delta in prose.fragments(call.arguments):
            yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": delta}}]})
    yield chunk({}, "tool_calls" if call else "stop")
    yield {**head, "choices": [], "usage": reply.usage("prompt_tokens", "completion_tokens")}


def responses(reply: Reply) -> Iterator[Json]:
    output: list[Json] = []
    head = {"id": f"resp_{reply.id}", "object": "response", "created_at": 0, "model": MODEL}
    sequence = itertools.count()

    def event(kind: str, **fields: Any) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(sequence), **fields}

    def stream(item: Json, key: str, part: Json, names: tuple[str, str], text: str) -> Iterator[Json]:
        at = {"item_id": item["id"], "output_index": len(output), f"{key}_index": 0}
        yield event("output_item.added", output_index=len(output), item={**item, key: []})
        yield event(f"{names[0]}.added", **at, part={**part, "text": ""})
        yield from (event(f"{names[1]}.delta", **at, delta=delta) for delta in reply.deltas(text))
        yield event(f"{names[1]}.done", **at, text=text)
        yield event(f"{names[0]}.done", **at, part={**part, "text": text})
        output.append({**item, key: [{**part, "text": text}], "status": "completed"})
        yield event("output_item.done", output_index=len(output) - 1, item=output[-1])

    yield event("created", response={**head, "status": "in_progress", "output": []})
    if reply.step.reasoning:
        thought = {"id": f"rs_{reply.id}", "type": "reasoning"}
        names = ("reasoning_summary_part", "reasoning_summary_text")
        yield from stream(thought, "summary", {"type": "summary_text"}, names, reply.step.reasoning)
    if reply.step.text:
        message = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant"}
        part = {"type": "output_text", "annotations": []}
        yield from stream(message, "content", part, ("content_part", "output_text"), reply.step.text)
    if call := reply.step.call:
        item = {"id": f"fc_{reply.id}", "type": "function_call", "call_id": call.id, "name": call.name}
        at = {"item_id": item["id"], "output_index": len(output)}
        yield event("output_item.added", output_index=len(output), item={**item, "arguments": ""})
        for delta in prose.fragments(call.arguments):
            yield event("function_call_arguments.delta", **at, delta=delta)
        yield event("function_call_arguments.done", **at, arguments=call.arguments)
        output.append({**item, "arguments": call.arguments, "status": "completed"})
        yield event("output_item.done", output_index=len(output) - 1, item=output[-1])
    usage = reply.usage("input_tokens", "output_tokens")
    yield event("completed", response={**head, "status": "completed", "output": output, "usage": usage})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    script: Script
    script_lock = threading.Lock()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def send_json(self, value: Json) -> None:
        data = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def send_chunk(self, text: str) -> None:
        data = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        data = bytearray()
        while size := int(self.rfile.readline().split(b";")[0], 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return bytes(data)

    def do_GET(self) -> None:
        if self.path.split("?")[0].endswith("/models"):
            self.send_json({"object": "list", "data": [{"id": MODEL, "object": "model", "owned_by": MODEL}]})
        elif self.path == "/progress":
            with self.script_lock:
                jobs = {tag: dataclasses.asdict(job.progress) for tag, job in self.script.jobs.items()}
            self.send_json(jobs)
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        request = self.read_body()
        body, is_chat = json.loads(request), "completions" in self.path
        with self.script_lock:
            step = self.script.answer(request.decode(), body)
        reply = Reply(f"{zlib.crc32(request):08x}", len(request) // BYTES_PER_TOKEN, step)
        if not body.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", "content": step.text}, "finish_reason": "stop"}
            *_, last = chat(reply) if is_chat else responses(reply)
            self.send_json({**last, "object": "chat.completion", "choices": [choice]} if is_chat else last["response"])
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in chat(reply) if is_chat else responses(reply):
            name = "" if is_chat else f"event: {event['type']}\n"
            self.send_chunk(f"{name}data: {json.dumps(event, ensure_ascii=False, separators=(',', ':'))}\n\n")
        if is_chat:
            self.send_chunk("data: [DONE]\n\n")
        self.send_chunk("")


if __name__ == "__main__":
    Handler.script = Script(PROFILES[sys.argv[1]], Workload(sys.argv[2]), int(sys.argv[3]))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
