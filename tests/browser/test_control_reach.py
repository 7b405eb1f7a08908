import pytest

from iris_ray import IrisError, find_controls
from tests.browser.pages import FAR, controls_of, names, photo, plain_png, reply_with, sent_pictures

pytestmark = pytest.mark.browser

LISTEN = "<script>for (const link of document.links) link.addEventListener('click', () => 0)</script>"

OVER = "style='opacity:0;position:absolute;inset:0;width:100%;height:100%;margin:0;z-index:1'"
BOX = "<div style='position:relative;width:200px;height:40px'>{}</div>"
HIT = "document.title = 'hit'"


@pytest.mark.parametrize("before", ["", FAR], ids=["in view", "far down"])
@pytest.mark.parametrize(
    ("html", "label"),
    [
        (BOX.format(f"<input id=t type=radio {OVER}><label for=t>Direct</label>"), "radio Direct"),
        (BOX.format(f"<input id=t type=checkbox {OVER}><label>Water</label>"), "checkbox Water"),
        (BOX.format(f"Upload<input id=t type=file {OVER}>"), "button Upload"),
        (BOX.format(f"<select id=t aria-label=Sort {OVER}><option>a</select>"), "combobox Sort"),
        ("<input id=t type=checkbox hidden><label for=t>Styled</label>", "checkbox Styled"),
        ("<label><input id=t type=radio style=opacity:0;position:absolute;z-index:-1>Low</label>", "radio Low"),
        ("<label style=cursor:pointer><input id=t type=checkbox>Once</label>", "checkbox Once"),
        ("<a href=#x id=t><button>Once</button></a>", "link Once"),
        ("<li role=menuitem><a href=#x id=t>Once</a></li>", "link Once"),
        ("<div style=cursor:pointer><button id=t><b onclick=0>Once</b></button></div>", "button Once"),
        ("<p id=t>Listens</p>", "clickable Listens"),
    ],
)
def test_each_thing_is_offered_once_and_its_locator_clicks_it(page, before, html, label):
    controls = controls_of(page, f"{before}{html}<script>t.addEventListener('click', () => {HIT})</script>")
    (control,) = controls.found.values()
    assert (control.label, control.in_viewport) == (label, not before)
    assert controls.name_of(page.locator("#t")) == "1"
    control.locator.click(timeout=10_000)
    assert page.title() == "hit"


def test_listeners_are_found_in_every_frame_but_not_on_containers(page):
    listen = "<script>for (const e of document.querySelectorAll('.l')) e.addEventListener('click', () => 0)</script>"
    documents = {
        "": """<body class=l><div class=l>App <p id=p>property</p></div> <ul class=l><li>a<li>b</ul>
            <div class=l><p>a<p>b<p>c</div> <div id=host></div> <iframe src=same></iframe>
            <iframe src=http://127.0.0.1:81/port></iframe> <iframe src=http://127.0.0.2/site></iframe>
            <script>p.onclick = () => 0; host.attachShadow({mode: "open"}).innerHTML = "<b>shadow</b>";
            host.shadowRoot.firstChild.addEventListener("mousedown", () => 0)</script>""",
        **{name: f"<b class=l>{name}</b>" for name in ("same", "port", "site")},
    }
    page.route(
        "**", lambda at: at.fulfill(body=documents[at.request.url.split("/")[-1]] + listen, content_type="text/html")
    )
    page.goto("http://127.0.0.1/")
    assert [each.name for each in find_controls(page).found.values()] == ["property", "shadow", "same", "port", "site"]


def test_the_whole_page_holds_what_scrolling_reaches(page):
    html = f"""<button>top</button>
        <div style=height:50px;overflow:auto>{FAR}<button>scrolled</button></div>
        <div style=position:absolute;top:560px><button>under a bar</button></div>
        <div style="position:fixed;inset:auto 0 0;height:80px;background:gray"></div>
        <nav style=position:fixed;left:100%><button>off canvas</button></nav>
        <nav style=position:fixed;top:100%><button>bottom sheet</button></nav>
        <a href=/ style=position:absolute;left:-999px>skip</a>{FAR}
        <button>far</button> <button disabled>disabled</button> <div inert><button>inert</button></div>
        <div aria-disabled=true><button>in disabled</button></div> <details><button>closed</button></details>
        <button style=visibility:hidden>hidden</button> <button style=pointer-events:none>dead</button>
        <a href=/ style="position:absolute;clip:rect(0,0,0,0)">for screen readers</a>
        <div style=height:0;overflow:hidden><button>folded</button>
            <button style=position:absolute>escapes</button></div>
        <div style=width:90px;overflow:hidden><button style=margin-left:200px>next slide</button></div>
        <div style=width:90px;overflow:auto><button style=margin-left:200px>sideways</button></div>
        <iframe srcdoc="{FAR}<button>framed</button>"></iframe>"""
    assert names(page, html) == ["top", "scrolled", "under a bar", "far", "escapes", "sideways", "framed"]
    assert names(page, html, scope="viewport") == ["top"]


def test_a_section_that_fades_in_on_scroll_is_offered(page):
    html = f"""{FAR}<section style='opacity:0;transition:opacity 1s'><h2>Plans</h2><button>fades in</button></section>
        <div style='opacity:0;transition:opacity 1s;position:absolute'><button>menu</button></div>
        <div style=opacity:0><button>clear</button></div>"""
    assert [each.text for each in controls_of(page, html).found.values()] == ["button: fades in\nPlans"]


@pytest.mark.parametrize(
    "modal",
    [
        "<div style=position:fixed;inset:0></div><div style='position:fixed;top:0;height:99px;overflow:auto'>{}</div>",
        "<div style=position:absolute;inset:0;height:9000px></div><div style=position:absolute;top:0>{}</div>",
        "<dialog id=d>{}</dialog><script>d.showModal()</script>",
    ],
)
def test_a_modal_hides_the_whole_page_behind_it(page, modal):
    behind = (
        f"<button>a</button><div style=height:50px;overflow:auto>{FAR}<button>b</button></div>{FAR}<button>c</button>"
    )
    assert names(page, behind + modal.format(f"<button>OK</button>{FAR}<button>End</button>")) == ["OK", "End"]


def test_the_page_notices_nothing(page):
    requests = []

    def serve(route):
        requests.append(route.request.url)
        if route.request.url.endswith("png"):
            return route.fulfill(body=plain_png("red"), content_type="image/png")
        if route.request.url.endswith("css"):
            return route.fulfill(body="b {}", content_type="text/css")
        return route.fulfill(
            content_type="text/html",
            body=f"""<!doctype html><link rel=stylesheet href=a.css><input autofocus>{FAR}
            <a id=far href=/a>{photo("blue")}</a>
            <a href=/b><img src=http://127.0.0.2/a.png width=99></a>{FAR * 4}
            <a href=/c><img loading=lazy src=b.png width=99 height=99></a>""",
        )

    page.route("**", serve)
    page.goto("http://127.0.0.1/")
    page.evaluate("scrollTo(0, 70)")
    page.wait_for_timeout(300)
    page.evaluate("""() => {
        window.events = [];
        for (const name of ["scroll", "resize", "focus", "blur"]) addEventListener(name, () => events.push(name), true);
        matchMedia("(max-width: 300px)").onchange = () => events.push("media");
        new IntersectionObserver(([entry]) => entry.isIntersecting && events.push("intersection")).observe(far) }""")
    requests.clear()
    assert [bool(each) for each in sent_pictures(find_controls(page))] == [False, True, True, False]
    page.wait_for_timeout(300)
    assert (page.evaluate("[events, scrollY, document.activeElement.localName]"), requests) == ([[], 70, "input"], [])


def test_a_very_long_page_is_answered(page, tiny_siglip):
    row = "<tr style=height:30px><td>Order {0}<td><a href=/{0}>{1}</a><td><button>Edit</button><td><input>"
    rows = "".join(row.format(n, photo((n % 250, n // 250, 0), 20)) for n in range(1000))
    controls = controls_of(page, f"<table>{rows}</table>")
    assert 200 < len(controls.request()["crops"]) < 230
    assert len(controls.ask(tiny_siglip, "x").answers["control"].probabilities) == 3000


def test_an_unknown_scope_is_refused(page):
    with pytest.raises(IrisError, match="'page', 'viewport'"):
        find_controls(page, scope="all")


@pytest.mark.parametrize(
    ("html", "shares", "chosen"),
    [
        ("<button>Edit</button>" * 2, (0.6, 0.4), None),
        ("<button>Edit</button>" * 2, (0.3, 0.7), "2"),
        ("<button>Edit</button><button>Save</button>", (0.51, 0.49), "1"),
        ("<button class=fa-pen></button><button class=fa-trash></button>", (0.51, 0.49), "1"),
        ("<a href=#>Edit</a>" * 2, (0.5, 0.5), None),
        ("<a href=javascript:void(0)>Edit</a>" * 2, (0.5, 0.5), None),
        (f"<a href=//a.test>Help</a>{FAR}<a href=//a.test>Help</a>", (0.5, 0.5), "1"),
        (f"<a href=//a.test>Help</a>{FAR}<a href=//a.test>Help</a>", (0.4, 0.6), "2"),
        ("<a href=/cart data-sku=1>Add</a>" * 2 + LISTEN, (0.5, 0.5), "1"),
        (f"<a href=/cart data-sku=1>Add</a><a href=/cart data-sku=2>Add</a>{LISTEN}", (0.5, 0.5), None),
        ("<a href=/>Delete</a>" * 2 + LISTEN, (0.5, 0.5), None),
        ("<a href=//a.test>Go</a>" * 3 + "<a href=//b.test>Go</a>", (0.2, 0.25, 0.25, 0.3), "2"),
        ("<a href=//a.test>Go</a><a href=//b.test>Go</a>", (0.5, 0.5), None),
    ],
)
def test_twins_are_clicked_only_if_one_place_clearly_leads(page, html, shares, chosen):
    controls = controls_of(page, f"<base href=http://127.0.0.1/>{html}")
    assert controls.choose(reply_with(*shares)) == chosen
    assert controls.pick(reply_with(*shares)) is (chosen and controls.found[chosen].locator)
