"""Gives a browser-use agent an action that clicks by description. Start `iris-ray serve` first.

It runs in an environment of its own: see docs/how-to/browser-use.md. A server's URL may be given as its argument.
"""

import asyncio
import os
import shutil
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

# browser-use reads these on import. Left alone, it reports each run to its makers and asks for its newest version.
os.environ.update(ANONYMIZED_TELEMETRY="false", BROWSER_USE_CLOUD_SYNC="false", BROWSER_USE_VERSION_CHECK="false")
os.environ.update(BROWSER_USE_CALCULATE_COST="false", BROWSER_USE_LOGGING_LEVEL="result")

from browser_use import ActionResult, Agent, Browser, Tools
from browser_use.llm.views import ChatInvokeCompletion
from playwright.async_api import Page, async_playwright

from iris_ray import AsyncClient, locate

WISHES = ("a cat", "a rocket", "a yellow bicycle")
# The shop is on this machine, so the browser may reach no other. Drop the second flag to browse the web.
FLAGS = ["--remote-debugging-port=0", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def iris_tools(page: Page, iris: AsyncClient) -> Tools:
    tools = Tools()

    @tools.action("Click the control that a few words describe, by its text or by its picture")
    async def click_described(description: str) -> ActionResult:
        if not (control := await locate(page, description, iris)):
            return ActionResult(extracted_content=f"No control fits {description!r}")
        await control.click()
        return ActionResult(extracted_content=f"Clicked {description!r}")

    return tools


class ScriptedPlanner:
    """Stands where a chat model would, and takes the next action of a list at each step."""

    model = model_name = name = provider = "scripted"

    def __init__(self, actions: list[dict[str, Any]]) -> None:
        self.actions = iter(actions)

    async def ainvoke(self, messages: Any, output_format: Any, **_: Any) -> ChatInvokeCompletion:
        return ChatInvokeCompletion(completion=output_format(action=[next(self.actions)]), usage=None)


async def main(url: str, profile: str) -> None:
    async with async_playwright() as playwright, AsyncClient(*sys.argv[1:]) as iris:
        # Both libraries drive one browser: Playwright starts it, and browser-use joins it by its debugging port.
        context = await playwright.chromium.launch_persistent_context(
            profile, executable_path=shutil.which("chromium"), args=FLAGS
        )
        port = Path(profile, "DevToolsActivePort").read_text().split()[0]
        page = context.pages[0]
        await page.goto(url)

        clicks = [{"click_described": {"description": wish}} for wish in WISHES]
        agent = Agent(
            task=f"Put these prints in the basket: {', '.join(WISHES)}",
            llm=ScriptedPlanner([*clicks, {"done": {"text": "Done", "success": True}}]),
            tools=iris_tools(page, iris),
            browser=Browser(cdp_url=f"http://127.0.0.1:{port}", enable_default_extensions=False),
            use_judge=False,
        )
        history = await agent.run(max_steps=10)
        print(*(each.error or each.extracted_content for each in history.action_results()), sep="\n")
        print(await page.inner_text("#basket"))
        await context.close()


# browser-use closes a tab that shows a file, so the shop is served.
files = partial(SimpleHTTPRequestHandler, directory=Path(__file__).resolve().parent / "shop")
with ThreadingHTTPServer(("127.0.0.1", 0), files) as shop, tempfile.TemporaryDirectory() as folder:
    threading.Thread(target=shop.serve_forever, daemon=True).start()
    asyncio.run(main(f"http://127.0.0.1:{shop.server_port}", folder))
    shop.shutdown()
