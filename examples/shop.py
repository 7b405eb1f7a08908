"""Shops by sight. Start `iris-ray serve` first."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from iris_ray import Client, locate

with sync_playwright() as playwright, Client() as iris:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto((Path(__file__).resolve().parent / "shop" / "index.html").as_uri())
    for wish in ("a cat", "a rocket", "a yellow bicycle"):
        if control := locate(page, wish, iris):
            control.click()
        print(wish, "→", page.inner_text("#basket") if control else "not sold here")
