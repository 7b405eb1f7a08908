"""The inspector as a user handles it, with a mouse or with a finger."""

from contextlib import contextmanager

from playwright.sync_api import expect

from iris_ray import Client
from iris_ray.datasets.recording import RecordingStore
from tests.serve.local import listening

expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=window.ran=1>"
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
_IS_SAVING = "import('/inspector/static/state.js').then(({state}) => state.saves.some(save => !save.error))"
_DROP = """(node, files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  node.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


class Inspector:
    def __init__(self, page, server, client, recording, has_touch):
        self.page, self.server, self.client, self.recording, self.has_touch = page, server, client, recording, has_touch
        self.alert, self.rows = page.get_by_role("alert"), page.locator("#recordings button")

    def __call__(self, selector, **options):
        return self.page.locator(selector, **options)

    def touch(self, locator):
        locator.tap() if self.has_touch else locator.click()

    def press(self, name):
        self.touch(self.page.get_by_role("button", name=name, exact=True))

    def choose(self, name):
        self.touch(self(".switch").get_by_text(name, exact=True))

    def upload(self, selector, files):
        self(selector).set_input_files([{"name": n, "mimeType": "", "buffer": data} for n, data in files.items()])
        expect(self.page.get_by_text("Reading")).to_have_count(0)

    def drop(self, locator, files):
        locator.evaluate(_DROP, [[name, list(data)] for name, data in files.items()])
        expect(self.page.get_by_text("Reading")).to_have_count(0)

    def settle(self):
        expect(self("#results")).to_have_attribute("aria-busy", "false")

    def ask(self, text=None, button="Ask"):
        if text is not None:
            self("#question").fill(text)
        self.press(button)
        self.settle()

    def review(self, list="To review"):
        self.choose("Recorded")
        self.choose(list)
        expect(self("#recordings [aria-current=true]")).to_have_count(1)
        self.settle()

    def open(self, text):
        self.touch(self.rows.filter(has_text=text))
        self.settle()

    def card(self, name):
        return self(".card", has=self(".name").get_by_text(name, exact=True))

    def names(self):
        return self(".card .name").all_inner_texts()

    def shares(self):
        return dict(zip(self.names(), self("progress").evaluate_all("all => all.map(bar => bar.value)"), strict=True))

    def fact(self, name):
        return self(".facts div", has=self.page.get_by_text(name, exact=True)).locator("dd").inner_text()

    def labels(self):
        """Once every save has ended."""
        while self.page.evaluate(_IS_SAVING):
            self.page.wait_for_timeout(20)
        return [record["expected"] for _, record in self.recording.records()]

    @contextmanager
    def holding(self, url):
        """The first request to it waits. Gives a function that gives its route, once it has come."""
        held = []

        def route():
            while not held:
                self.page.wait_for_timeout(20)
            return held[0]

        self.page.route(url, lambda each: each.continue_() if held else held.append(each))
        yield route
        self.page.unroute(url)


@contextmanager
def opened(browser, device, model, folder, **settings):
    """Also checks that the page had no error, asked no other host, ran no text of a user's, and fits the screen."""
    errors, urls = [], []
    settings = {"record": folder / "kept", "store": folder / "store", **settings}
    with (
        listening(model, **settings) as server,
        Client(server.url, api_key=settings.get("api_key")) as client,
        browser.new_context(**device) as context,
    ):
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        page.on("request", lambda request: urls.append(request.url))
        page.goto(server.url)
        expect(page.locator("#unlock, #model:not(:empty)")).to_be_visible()
        yield Inspector(page, server, client, RecordingStore(folder / "kept"), "has_touch" in device)
        assert not errors and not page.evaluate("window.ran") and all(url.startswith(server.url) for url in urls)
        assert page.evaluate("document.documentElement.scrollWidth") <= device["viewport"]["width"]
