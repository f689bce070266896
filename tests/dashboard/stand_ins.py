"""A site and a chat model that a test can stop, slow down and break."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from web import Refused
from world import Shop


class Site(Shop):
    """A shop that also has articles. Until `gate` is set, the `slow` pages wait.

    With `status`, every page fails so but those that are `spared`.
    """

    def __init__(self, random):
        self.articles, self.status, self.slow, self.gate = {}, None, (), threading.Event()
        self.spared = ["robots.txt"]
        super().__init__(random, one_at_a_time=False)

    def answer(self, request):
        name = "/".join(request.path)
        if name in self.slow:
            self.gate.wait()
        if self.status and name not in self.spared:
            raise Refused(self.status, "<h1>Sorry</h1>")
        if name in self.articles:
            title, body = self.articles[name]
            return f'<html lang="en"><title>{title}</title><main><h1>{title}</h1>{body}</main></html>'
        links = "".join(f'<li><a href="/{name}">{name}</a></li>' for name in self.articles)
        return super().answer(request).replace("</ul>", f"{links}</ul>")

    def close(self):
        self.gate.set()
        super().close()


class Chat(ThreadingHTTPServer):
    """An OpenAI-compatible chat API. It streams `opening`, waits for `gate`, and ends with `ending`, or breaks off."""

    daemon_threads = True

    def __init__(self, opening, ending):
        self.ending, self.gate, chat = ending, threading.Event(), self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                self.write({"delta": {"content": opening}})
                chat.gate.wait()
                if chat.ending:
                    self.write({"delta": {"content": chat.ending}, "finish_reason": "stop"})

            def write(self, choice):
                self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.settings = {"url": f"http://127.0.0.1:{self.server_port}/v1", "model": "stand-in", "plan": False}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.gate.set()
        self.shutdown()
        self.server_close()
