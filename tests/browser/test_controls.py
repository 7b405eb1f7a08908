import asyncio
import base64
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image, ImageOps
from playwright.async_api import async_playwright

from iris_ray import AsyncClient, Client, IrisError, find_controls, locate
from iris_ray.client.chromium import launch_options
from iris_ray.media.crops import crop
from iris_ray.models.loading import load_model
from iris_ray.protocol.settings import DEFAULT_MODEL
from tests.serve.local import listening
from tests.support import png

pytestmark = pytest.mark.browser

EXAMPLES = Path(__file__).parents[2] / "examples"
BUTTON = "<button style='width:60px;height:40px;border:0;background:{0};color:{0}'>{0}</button>"


def labels(controls):
    return [each.label for each in controls.found.values()]


def test_only_what_a_click_reaches_is_collected(page):
    page.set_content("""
        <a href=#>link</a> <a>no target</a> <button disabled>disabled</button> <button hidden>hidden</button>
        <button style=opacity:0>clear</button> <button style=visibility:hidden>invisible</button>
        <div style=cursor:pointer>card <b>with parts</b></div> <span role=tab aria-label=named>x</span>
        <label>Password <input type=password value=secret></label> <textarea name=note>secret</textarea>
        <label>Notes <textarea>secret</textarea></label> <div contenteditable title=draft>secret</div>
        <label><input type=checkbox hidden>styled box</label> <input type=submit value=Go> <i class=plain>plain</i>
        <div style=position:relative><button>covered</button><div style="position:absolute;inset:0"></div></div>
        <div style="height:0;overflow:hidden"><button>folded</button></div>
        <div style=position:relative><button style=width:200px>half covered</button>
            <div style="position:absolute;inset:0;width:130px"></div></div>
        <div onclick=0>Say<p contenteditable title=inner>secret</p></div> <form><input name=control hidden></form>
        <form onclick=0>Sort<select name=role></select></form>
        <button style=margin-top:900px>below</button>""")
    assert labels(find_controls(page, scope="viewport", also=".plain")) == [
        *("link link", "clickable card with parts", "tab named", "textbox Password", "textbox", "textbox Notes"),
        *("textbox draft", "checkbox styled box", "button Go", "clickable plain", "button half covered"),
        *("clickable Say", "textbox inner", "clickable Sort", "combobox"),
    ]


@pytest.mark.parametrize("options", [{}, {"device_scale_factor": 1.5}, {"device_scale_factor": 3, "is_mobile": True}])
def test_frames_and_shadow_roots_give_their_own_pixels_and_locators(browser, options):
    page = browser.new_page(viewport={"width": 600, "height": 900}, **options)
    red, lime, blue, tan = map(BUTTON.format, ("red", "lime", "blue", "tan"))
    documents = {
        "": f"""<div style=height:300px></div>{red}<p id=host>slotted</p>
            <iframe src=http://127.0.0.2/outer style="border:9px solid;padding:7px;height:200px;scale:.8"></iframe>
            <div style=position:relative><iframe src=covered></iframe><i style="position:absolute;inset:0"></i></div>
            <iframe src=covered loading=lazy style=margin-top:20000px></iframe>
            <script>host.attachShadow({{mode: "open"}}).innerHTML = "{lime}<a href=#><slot></slot></a>"</script>""",
        "outer": f"{blue}<iframe src=inner height=90></iframe><p style=height:400px></p>{tan}",
        "inner": BUTTON.format("cyan"),
        "covered": BUTTON.format("pink"),
    }
    page.route(
        "**",
        lambda route: route.fulfill(body=documents[route.request.url.rpartition("/")[2]], content_type="text/html"),
    )
    page.goto("http://127.0.0.1/")
    page.evaluate("scrollTo(0, 250)")
    assert labels(find_controls(page))[3:] == ["button blue", "button tan", "button cyan"]
    controls = find_controls(page, scope="viewport")
    assert labels(controls) == ["button red", "button lime", "link slotted", "button blue", "button cyan"]
    screenshot = Image.open(io.BytesIO(controls.screenshot)).convert("RGB")
    for name, each in controls.found.items():
        assert controls.name_of(each.locator) == name
        if each.label.startswith("button"):
            cut = crop(screenshot, each.box, controls.scale, margin=0)
            inside = ImageOps.crop(cut, round(2 * controls.scale) + 1)
            assert inside.tobytes() == Image.new("RGB", inside.size, each.locator.inner_text()).tobytes()


def test_a_locator_follows_its_element_when_the_page_changes(page):
    page.set_content("<button>a</button><button id=b>b</button>")
    before = find_controls(page)
    page.evaluate("document.body.prepend(Object.assign(b.cloneNode(), {textContent: 'clone', id: ''}))")
    after = find_controls(page)
    assert before.found["2"].locator.inner_text() == "b" and after.name_of(page.locator("#b")) == "3"
    assert after.name_of(page.locator("body")) is None


def test_a_part_of_a_control_names_it_and_a_newer_element_is_refused(page):
    page.set_content("<button>a</button><p><button><span>b</span></button></p>")
    controls = find_controls(page)
    assert controls.name_of(page.get_by_text("b")) == controls.name_of(page.locator("p")) == "2"
    page.evaluate("document.body.innerHTML += ''")
    with pytest.raises(IrisError, match="newer"):
        controls.name_of(page.get_by_text("b"))


@pytest.mark.parametrize(("link", "picture"), [("", ""), ("", "float:left"), ("display:contents", "position:absolute")])
def test_a_link_is_cut_around_its_picture(page, link, picture):
    source = "data:image/png;base64," + base64.b64encode(png(0)).decode()
    page.set_content(f"<a href=#buy style='{link}'><img src={source} width=200 height=200 style='{picture}'></a>")
    (control,) = find_controls(page).found.values()
    assert control.box == pytest.approx((8, 8, 200, 200), abs=6)
    control.locator.click()
    assert page.url.endswith("#buy")


def test_a_half_covered_control_is_clicked_at_its_point(page):
    page.set_content("""<button style=width:200px onclick=document.title='hit'>x</button>
        <div style="position:absolute;inset:0;width:130px"></div>""")
    page.mouse.click(*find_controls(page).found["1"].point)
    assert page.title() == "hit"


def test_a_scroll_encodes_only_the_new_controls(page, tiny_siglip):
    page.set_content(
        "".join(f"<div style='height:100px;padding-top:50px'><button>No. {n}</button></div>" for n in range(12))
    )
    assert find_controls(page, scope="viewport").ask(tiny_siglip, "x", pictures="all").iris.encoded == 4
    page.evaluate("scrollTo(0, 149)")
    details = find_controls(page, scope="viewport").ask(tiny_siglip, "x", pictures="all").iris
    assert (details.encoded, details.reused) == (1, 3)


def test_abstention_and_an_empty_page_give_nothing(page, tiny_siglip):
    def answering(abstained):
        def system_one(*given, **more):
            reply = tiny_siglip.system_one(*given, **more)
            reply.answers["control"].abstained = abstained
            return reply

        return SimpleNamespace(system_one=system_one)

    assert locate(page, "x", answering(False)) is None
    page.set_content("<button>only</button>")
    assert locate(page, "x", answering(True)) is None and locate(page, "x", answering(False)).inner_text() == "only"


def test_the_async_api_finds_the_same(page, tiny_siglip_model):
    content = "<button>a</button><iframe srcdoc='<button>b</button>'></iframe>"

    async def find(client):
        async with async_playwright() as playwright, await playwright.chromium.launch(**launch_options()) as browser:
            await (other := await browser.new_page(viewport=page.viewport_size)).set_content(content)
            controls = await find_controls(other)
            return (
                labels(controls),
                await controls.ask(client, "x"),
                await controls.name_of(controls.found["2"].locator),
            )

    page.set_content(content)
    with listening(tiny_siglip_model) as server, Client(server.url) as client, ThreadPoolExecutor() as thread:
        first = find_controls(page).ask(client, "x")
        found, reply, name = thread.submit(asyncio.run, find(client)).result()
    assert (found, name, reply.answers, reply.iris.encoded) == (["button a", "button b"], "2", first.answers, 0)


def test_an_async_client_locates_on_an_async_page_and_is_refused_with_a_sync_one(page, tiny_siglip_model):
    content = "<button>a</button><button>b</button>"

    async def find(url):
        async with (
            async_playwright() as playwright,
            await playwright.chromium.launch(**launch_options()) as browser,
            AsyncClient(url) as client,
        ):
            await (other := await browser.new_page(viewport=page.viewport_size)).set_content(content)
            control = await locate(other, "x", client)
            return await (await find_controls(other)).ask(client, "x"), control and await control.inner_text()

    page.set_content(content)
    with listening(tiny_siglip_model) as server, Client(server.url) as client, ThreadPoolExecutor() as thread:
        first, control = find_controls(page).ask(client, "x"), locate(page, "x", client)
        reply, text = thread.submit(asyncio.run, find(server.url)).result()
        with pytest.raises(IrisError, match="async API"):
            locate(page, "x", AsyncClient(server.url))
    assert (reply.answers, reply.iris.encoded, text) == (first.answers, 0, control and control.inner_text())


@pytest.mark.weights
def test_the_example_shops_by_sight_and_the_pixel_ratio_changes_no_pick(browser):
    with listening(load_model(DEFAULT_MODEL, device="cpu")) as server, Client(server.url) as client:
        for ratio in (1, 2):
            (page := browser.new_page(device_scale_factor=ratio)).goto((EXAMPLES / "shop/index.html").as_uri())
            picks = [
                locate(page, wish, client).get_attribute("value")
                for wish in ("a cat", "a cup of coffee", "an astronaut")
            ]
            assert picks == ["2", "3", "4"]
        code = (EXAMPLES / "shop.py").read_text().replace("Client()", f"Client({server.url!r})")
        code = code.replace(".launch(", f".launch(args={launch_options()['args']}, ")
        ran = subprocess.run(
            [sys.executable, "-c", f"__file__ = {str(EXAMPLES / 'shop.py')!r}\n{code}"], capture_output=True, text=True
        )
    assert ran.stdout.splitlines() == [
        "a cat → In the basket: no. 2",
        "a rocket → In the basket: no. 2, no. 1",
        "a yellow bicycle → not sold here",
    ], ran.stderr
