"""Starts `sonde view --serve`, and asks it what the page would."""

import http.client
import json
import re
from collections import namedtuple
from urllib.parse import urlencode, urlsplit

from harness import PATIENCE

Span = namedtuple("Span", "name depth start end count")
SPAN_FIELDS = 6


class Server:
    def __init__(self, sonde, *arguments, **options):
        self.process = sonde.start("view", "--no-open", "--serve", *arguments, **options)
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.process.stderr.read()
        self.port, self.prefix = urlsplit(self.address).port, urlsplit(self.address).path

    def ask(self, path, method="GET", **headers):
        """The status and the text of the reply."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, path, headers=headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def get(self, what="", **parameters):
        query = urlencode({name.rstrip("_"): value for name, value in parameters.items()})
        return self.ask(f"{self.prefix}{what}?{query}")

    def json(self, what, **parameters):
        status, text = self.get(what, **parameters)
        assert status == 200, text
        return json.loads(text)

    def embedded(self, name):
        """One of the page's pieces of JSON."""
        return json.loads(re.search(rf'<script id="{name}"[^>]*>(.*?)</script>', self.get()[1],
                                    re.DOTALL)[1])

    def calls(self, start, end, pixels, **parameters):
        """The resolution of a view, and each track's calls in it."""
        if not hasattr(self, "rows"):
            self.rows = [row["name"] for row in self.embedded("report")["functions"]]
        reply = self.json("timeline", from_=start, to=end, pixels=pixels, **parameters)
        names = self.rows + reply["names"]

        tracks = []
        for track in reply["timeline"]["tracks"]:
            lane, time = track["lanes"][0], 0
            tracks.append([])
            for at in range(0, len(lane), SPAN_FIELDS):
                _, depth, since, length, count, function = lane[at:at + SPAN_FIELDS]
                time += since
                tracks[-1].append(Span(names[function], depth, time - length, time, count))
        return reply["timeline"]["resolution"], tracks

    def stop(self):
        """Under the sanitizers, a clean exit also means that nothing leaked."""
        self.process.terminate()
        errors = self.process.communicate(timeout=PATIENCE)[1]
        assert self.process.returncode == 0, errors
