"""A model that follows scripts, and speaks enough of Anthropic's Messages API for Claude Code."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_TOO_LONG = {"type": "invalid_request_error", "message": "prompt is too long: 2000000 tokens > 1000000 maximum"}


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, scripts):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripts, self.conversations, self.faults = scripts, {}, []
        self.lock = threading.Lock()

    def next_step(self, session, agent, body):
        """Record a request, and choose its answer."""
        messages = body["messages"]
        answered = max((i + 1 for i, message in enumerate(messages) if message["role"] == "assistant"), default=0)
        new = text_of(messages[answered:])
        if (session, agent) not in self.conversations:
            self.conversations[session, agent] = self._begin(session, agent, new)
        conversation = self.conversations[session, agent]
        requests, steps = conversation["requests"], conversation["steps"]
        if "TEXT ONLY" in new and "<summary>" in new:  # The client's request for a summary, which takes no step.
            conversation["compacted"] = True
            return {"text": "<summary>The work so far.</summary>"}
        compacted = conversation.pop("compacted", False)
        step = steps[len(requests)] if len(requests) < len(steps) else {"text": "Done."}
        results = [block for message in messages[answered:] for block in _blocks(message["content"], "tool_result")]
        requests.append(
            {
                "new": text_of(messages) if compacted else new,
                "compacted": compacted,
                "result": text_of(results),
                "failed": any(block.get("is_error") for block in results),
                "whole": f"{text_of(body.get('system', ''))}\n{text_of(messages)}",
                "tools": [tool["name"] for tool in body.get("tools", [])],
                "step": step,
            }
        )
        return step

    def _begin(self, session, agent, prompt):
        matching = [script for script in self.scripts if script["cue"] in prompt]
        if not matching:
            self.faults.append(f"No script has a cue in this prompt: {prompt[-2000:]}")
            matching = [{"cue": None, "steps": []}]
        script = next((one for one in matching if not one.get("taken")), matching[-1])
        script["taken"] = True
        return {"session": session, "agent": agent, "cue": script["cue"], "steps": script["steps"], "requests": []}


def text_of(content):
    """All the text in messages or blocks, whatever their role: where a hook's text lands depends on the model."""
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, (text_of(part.get("text") or part.get("content") or "") for part in content)))


def _blocks(content, kind):
    return [] if isinstance(content, str) else [block for block in content if block["type"] == kind]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path.partition("?")[0] != "/v1/messages":
            self._send_error(404, {"type": "not_found_error", "message": self.path})
            return
        request = json.loads(body)
        session, agent = self.headers["x-claude-code-session-id"], self.headers.get("x-claude-code-agent-id", "")
        with self.server.lock:
            step = self.server.next_step(session, agent, request)
        if step.get("compact"):
            self._send_error(400, _TOO_LONG)
            return
        events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(step, request["model"]))
        self._send(200, "text/event-stream", "".join(events))

    def _send_error(self, status, error):
        self._send(status, "application/json", json.dumps({"type": "error", "error": error}))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        """Stderr belongs to the command under test."""


def _events(step, model):
    unique, usage = uuid.uuid4().hex, {"input_tokens": step.get("context_tokens", 100), "output_tokens": 10}
    if "tool" in step:
        block = {"type": "tool_use", "id": f"toolu_{unique}", "name": step["tool"], "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": json.dumps(step["arguments"])}, "tool_use"
    else:
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}, "end_turn"
    message = {"id": f"msg_{unique}", "type": "message", "role": "assistant", "model": model, "content": []}
    return [
        {"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": None}, "usage": usage},
        {"type": "message_stop"},
    ]
