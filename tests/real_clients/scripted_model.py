"""A model that follows scripts, and records what it is sent. A driver gives it a client's wire format."""

import json
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from real_clients.steps import say
from real_clients.wire import PORT, Response, as_json, joined

_SUMMARY_SECONDS = 60


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, driver, scripts):
        super().__init__(("127.0.0.1", PORT), _Handler)
        self.driver, self.scripts = driver, scripts
        self.conversations, self.faults, self.posts = {}, [], []
        self.lock = threading.Condition()
        self._has_summarised = False

    def answer(self, path, headers, body):
        """Return the response to one POST."""
        with self.lock:
            self.posts.append({"path": path, "headers": dict(headers), "body": body})
            try:
                asked = self.driver.parse(path, headers, body)
                return asked if isinstance(asked, Response) else self.driver.respond(self._next_step(asked), asked)
            except Exception:  # The test must fail with the driver's fault, not with what the client makes of it.
                self.faults.append(traceback.format_exc())
                return as_json({"error": {"message": "The driver failed."}}, 400)

    def _next_step(self, asked):
        """Record a request, and choose its answer."""
        key = asked.session, self._agent_of(asked)
        if key not in self.conversations:
            self.conversations[key] = self._begin(*key, joined(asked.unanswered))
        conversation = self.conversations[key]
        if asked.wants_summary:
            conversation["compacted"] = self._has_summarised = True
            self.lock.notify_all()
            return say(asked.summary)
        requests, steps = conversation["requests"], conversation["steps"]
        compacted = not asked.awaits_summary and conversation.pop("compacted", False)
        step = steps[len(requests)] if len(requests) < len(steps) else say("Done.")
        results = [message for message in asked.unanswered if message.role == "tool"]
        requests.append(
            {
                "new": joined(asked.messages if compacted else asked.unanswered),
                "compacted": compacted,
                "result": joined(results),
                "failed": any(message.failed for message in results),
                "whole": f"{asked.system}\n{joined(asked.messages)}",
                "tools": list(asked.tools),
                "step": step,
            }
        )
        if step.get("after_summary") and not self.lock.wait_for(lambda: self._has_summarised, _SUMMARY_SECONDS):
            self.faults.append("The client asked for no summary.")
        return step

    def _agent_of(self, asked):
        if asked.agent is not None:
            return asked.agent
        prompts = joined(message for message in asked.messages if message.role == "user")
        return next((one["cue"] for one in self.scripts if one.get("subagent") and one["cue"] in prompts), "")

    def _begin(self, session, agent, prompt):
        matching = [script for script in self.scripts if script["cue"] in prompt]
        if agent:  # A forked subagent's first request also has its parent's cue.
            matching = [script for script in matching if script.get("subagent")] or matching
        if not matching:
            self.faults.append(f"No script has a cue in this prompt: {prompt[-2000:]}")
            matching = [{"cue": None, "steps": []}]
        script = next((one for one in matching if not one.get("taken")), matching[-1])
        script["taken"] = True
        return {"session": session, "agent": agent, "cue": script["cue"], "steps": script["steps"], "requests": []}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self._body() or "{}")
        self._send(self.server.answer(self.path.partition("?")[0], self.headers, body))

    def do_GET(self):
        self._send(as_json({"error": {"message": "Not found."}}, 404))

    def _body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def _send(self, response):
        content = response.text.encode()
        self.send_response(response.status)
        self.send_header("content-type", response.content_type)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        """Stderr belongs to the command under test."""
