"""Clients that keep a server busy through the official SDK, and note what they were told."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pytest
from typesafe_sdk import Choice, Image, TypeSafeClient, TypeSafeError

from tests.clusters import until
from tests.support import choice, inline, png

BASE = {"$pool": {"name": "shop", "top_k": 99, "filter": {"kind": "base"}}}
_seeds = itertools.count(10_000)


def new_pictures(count):
    return {str(seed): png(seed) for seed in itertools.islice(_seeds, count)}


class Load:
    def __init__(self, url, pause_seconds=0.1, loses_hosts=False):
        """Serve's proxy answers a plain 500 for a gateway whose host is lost. Our own 500 has a JSON body."""
        self._pause_seconds, self._loses_hosts, self.failures = pause_seconds, loses_hosts, Counter()
        self.url, self.answers, self.acknowledged, self.done = url, [], [], Counter()
        self._stop, self._futures = threading.Event(), []

    def _ask(self, criteria):
        sent = {name: Image(each) if isinstance(each, bytes) else each for name, each in criteria.items()}
        # The SDK's own three tries, each with time for a replica to start on a busy machine.
        with TypeSafeClient(base_url=self.url, api_key="none", timeout=120) as client:
            try:
                response = client.system_one("state", {"q": Choice(instructions="Which one?", criteria=sent)})
            except TypeSafeError as error:
                self._note_failure(str(error))
                return False
        self.answers.append((response.model, criteria, response.choices["q"].probabilities))
        return True

    def _note_failure(self, text, must_say="try again"):
        is_the_proxys = self._loses_hosts and text.endswith("500 Internal Server Error")
        assert is_the_proxys or ("503" in text and must_say in text), text
        self.failures[500 if is_the_proxys else 503] += 1

    def pool(self):
        return self._ask(BASE)

    def cold(self):
        return self._ask(new_pictures(3))

    def upsert(self):
        ((id, data),) = new_pictures(1).items()
        body = {"items": {id: {"content": "<a>", "meta": {"kind": "late"}}}, "assets": {"<a>": inline(data)}}
        for _ in range(3):  # As the SDK would, which has no call for this route. A node's connections die with it.
            response = None
            with suppress(httpx.NetworkError, httpx.RemoteProtocolError):
                response = httpx.put(f"{self.url}/v1/pools/shop/items", json=body, timeout=120, trust_env=False)
                if not response.is_server_error:
                    break
        if not response.is_success:
            self._note_failure(f"{response.status_code} {response.text}", must_say="")
        self.acknowledged += [id] * response.is_success
        return response.is_success

    @contextmanager
    def running(self):
        def repeat(work):
            while not self._stop.wait(self._pause_seconds):
                self.done[work.__name__] += work()

        with ThreadPoolExecutor() as threads:
            self._futures = [threads.submit(repeat, work) for work in (self.pool, self.cold, self.upsert)]
            try:
                self.wait_for_more()
                yield self
                self.wait_for_more()
            finally:
                self._stop.set()
            for future in self._futures:
                future.result()

    def wait_for_more(self):
        before = self.done.copy()

        def is_more():
            for future in (each for each in self._futures if each.done()):
                future.result()
            return all(self.done[name] > before[name] + 2 for name in ("pool", "cold", "upsert"))

        until(is_more)

    def check(self, libraries):
        """Each answer against that of a library with the model that the reply names."""
        for model, criteria, probabilities in self.answers:
            expected = libraries[model].system_one("state", choice(criteria)).answers["q"].probabilities
            assert probabilities == pytest.approx(expected, abs=1e-4)
        late = {"$pool": {"name": "shop", "top_k": 10_000, "filter": {"kind": "late"}}}
        reply = httpx.post(
            f"{self.url}/v1/systemone", json={"state": "x", "questions": choice(late)}, timeout=120, trust_env=False
        )
        assert reply.json()["answers"]["q"]["probabilities"].keys() >= set(self.acknowledged)
