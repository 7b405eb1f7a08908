from types import SimpleNamespace

import pytest

from iris_ray import find_controls, locate
from tests.browser.pages import FAR, centres, controls_of, data_url, photo, plain_png, reply_with, sent_pictures

pytestmark = pytest.mark.browser

RED, BLUE = (255, 0, 0), (0, 0, 255)
SQUARE = "display:inline-block;width:60px;height:60px"
near_and_far = pytest.mark.parametrize("before", ["", FAR], ids=["in view", "far down"])


def test_a_page_of_text_links_needs_no_screenshot(page, monkeypatch):
    page.set_content("".join(f"<p><a href=/{n}>Link {n}</a>" for n in range(309)))
    monkeypatch.setattr(page, "screenshot", None)
    sent = []

    def system_one(task, questions, **more):
        sent.append((len(questions["control"]["criteria"]), more["assets"], more["crops"]))
        reply = reply_with(1)
        reply.answers["control"].choice = "001"
        return reply

    assert locate(page, "x", SimpleNamespace(system_one=system_one)).inner_text() == "Link 0"
    assert sent == [(309, {}, {})]


def test_words_spare_a_crop(page):
    html = f"""<button>{photo("red", 16)} Save</button> <button title=Save>{photo("red", 16)}</button> <input>
        <button class=fa-trash></button> <a href=/2>2</a> <header>{photo("red")}<a href=/>Home</a></header>"""
    assert [each.picture for each in controls_of(page, html).found.values()] == [None] * 6


@near_and_far
@pytest.mark.parametrize(
    "html",
    [
        f"<button>{photo('red', 16)}</button>",
        f"<a href=/>{photo('red')} Boots</a>",
        f"<button aria-label=Colour style='{SQUARE};background:red'></button>",
        f"<a href=/ aria-label=Boots style=\"{SQUARE};background:url('{data_url('red')}') center/cover\"></a>",
        "<a href=/><svg width=60 height=60 viewBox='0 0 2 2'><circle cx=1 cy=1 r=1 fill=red /></svg>Boots</a>",
        "<svg style=display:none><symbol id=s viewBox='0 0 2 2'><path d='M0 0h2v2H0z'/></symbol></svg>"
        "<a href=/><svg width=60 height=60 fill=red><use href=#s /></svg></a>",
        "<canvas id=c onclick=0></canvas><script>p = c.getContext('2d'); p.fillStyle = 'red';"
        "p.fillRect(0, 0, 300, 150)</script>",
        "<style>i::before { content: '█' }</style><a href=/><i style='color:red;font:40px monospace'></i></a>",
    ],
    ids=["icon", "photo", "swatch", "background", "svg", "sprite", "canvas", "glyph"],
)
def test_pixels_go_where_they_can_matter(page, before, html):
    assert centres(sent_pictures(controls_of(page, before + html))) == [RED]


@near_and_far
def test_the_controls_of_a_card_share_its_picture(page, before):
    card = "<div>{}<h3><a href=/{}>Mug</a></h3><button>Add to cart</button></div>"
    controls = controls_of(page, before + card.format(photo("red"), 1) + card.format(photo("blue"), 2))
    pictures, boxes = sent_pictures(controls), [each.picture for each in controls.found.values()]
    assert centres(pictures) == [RED, RED, BLUE, BLUE] and boxes[0] == boxes[1] != boxes[2] == boxes[3]
    assert len(controls.request()["crops"]) == 2 and pictures[0].getcolors() == [(100 * 100, RED)]


def test_twins_get_a_crop_only_if_they_look_different(page):
    twins = "<button style=color:{}>Go</button><button style=color:red>Go</button>"
    assert all(sent_pictures(controls_of(page, twins.format("blue"))))
    assert not any(sent_pictures(controls_of(page, twins.format("red"))))


def test_the_caller_chooses_the_pictures_and_the_margin(page):
    controls = controls_of(
        page, f"<p style=margin:50px><a href=/>{photo('red')}</a> <a href=/>a</a>{FAR}<a href=/>b</a>"
    )
    assert [bool(each) for each in sent_pictures(controls, pictures="all")] == [True, True, False]
    assert controls.request(pictures="none")["assets"] == {}
    assert sent_pictures(controls, margin=10)[0].size == (120, 120)


def test_another_sites_pictures_are_drawn_in_any_frame_under_a_strict_policy(page):
    def serve(route):
        name = route.request.url.split("/")[-1]
        if name in ("red", "blue"):
            return route.fulfill(body=plain_png(name), content_type="image/png")
        frame = "" if name else "<iframe src=http://127.0.0.3/frame></iframe>"
        body = f"{FAR}<a href=/><img width=99 src=http://127.0.0.2/{'blue' if name else 'red'}></a>{frame}"
        return route.fulfill(body=body, content_type="text/html", headers={"Content-Security-Policy": "img-src http:"})

    page.route("**", serve)
    page.goto("http://127.0.0.1/")
    assert centres(sent_pictures(find_controls(page))) == [RED, BLUE]
