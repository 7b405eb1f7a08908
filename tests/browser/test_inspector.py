"""Asking in the inspector."""

import pytest
from playwright.sync_api import expect

from iris_ray.engine.decision import DecisionRun
from iris_ray.serve import previews
from tests.browser.inspector import DESKTOP, MARKUP, opened
from tests.support import pictures, png, truncated_png, workbook

pytestmark = pytest.mark.browser

FRUIT = dict(zip(["banana.png", "carrot.png", "leek.png"], pictures(3), strict=True))
PAGE = png(0, (200, 200))


def shares_of(ui, state, criteria, **options):
    """As the page should show them. This records a request."""
    answer = ui.client.system_one(state, {"q": {"type": "choice", "criteria": criteria}}, **options).answers["q"]
    applies = 1 - answer.null_probability
    shares = {"None of these": answer.null_probability} | {n: applies * p for n, p in answer.probabilities.items()}
    return pytest.approx(shares, abs=1e-4)


def test_pictures_are_ranked_shuffled_and_corrected_once(either, monkeypatch):
    ui, orders, start = either, [], DecisionRun.__init__

    def noting(self, request, *rest):
        orders.extend(list(each.options) for each in request.questions.values())
        start(self, request, *rest)

    monkeypatch.setattr(DecisionRun, "__init__", noting)
    files = dict(zip([MARKUP, "__proto__", "1", "2"], pictures(4), strict=True))
    ui.upload("#pictures", files)
    ui.ask(MARKUP)
    shares = ui.shares()
    assert sum(shares.values()) == pytest.approx(1) and ui(".card img").count() == 4 and ui.fact("Encoded") == "4"
    expect(ui.page.get_by_role("status")).to_have_text(ui("h2").inner_text())
    expect(ui("h2")).to_be_in_viewport()

    ui.touch(ui.card("1"))
    ui.ask(button="Shuffle")
    assert orders[0] != orders[1] and ui.fact("Reused") == "4"
    expect(ui("#note")).to_contain_text("no probability moved")
    if ui.has_touch:
        ui.choose("Low")
        ui.settle()
        assert ui.fact("Effort") == "low"
    else:
        expect(ui.page.get_by_role("group", name="Effort")).to_have_count(0)
    ui.ask()
    expect(ui(".card.right .name")).to_have_text("1")
    ui.touch(ui.card(MARKUP))
    assert ui.labels() == [MARKUP] and ui.recording.counts() == (1, 1)
    assert shares == shares_of(ui, MARKUP, files)


def test_shuffle_and_effort_ask_what_the_form_holds_now(phone):
    ui = phone
    ui.upload("#pictures", FRUIT)
    ui.ask("a banana")
    ui("#question").fill("carrots")
    expect(ui("#stale")).to_be_visible()
    expect(ui("#results")).to_have_attribute("inert", "")
    ui.ask(button="Shuffle")
    assert ui.shares() == shares_of(ui, "carrots", FRUIT) and not ui("#stale").count()

    ui.press("Remove banana.png")
    expect(ui("#stale")).to_be_visible()
    ui.choose("Low")
    ui.settle()
    assert ui.shares() == shares_of(ui, "carrots", dict(list(FRUIT.items())[1:]), effort="low")

    ui.choose("Screenshot")
    assert not ui.names()
    ui.upload("#screenshot", {"page.png": PAGE, "boxes.csv": b"buy,5,5,20,20"})
    ui.choose("High")
    ui.settle()
    assert ui.names() == ["None of these", "buy"]


def test_a_change_of_effort_during_an_ask_is_answered_and_recorded_once(phone):
    ui = phone
    ui.upload("#pictures", FRUIT)
    ui("#question").fill("a banana")
    with ui.holding("**/inspector/ask?*") as first:
        ui.press("Ask")
        first()
        ui.choose("Low")
        first().continue_()
        ui.settle()
    assert ui.fact("Effort") == "low" and ui.recording.counts() == (1, 0)


def test_a_failed_ask_clears_the_answer_and_a_late_failure_covers_nothing(desktop):
    ui = desktop
    ui.upload("#pictures", FRUIT)
    ui.ask("a banana")
    ui.page.route("**/inspector/ask?*", lambda route: route.abort(), times=1)
    ui.ask()
    assert not ui.names() and ui.alert.inner_text() == "The server cannot be reached."

    with ui.holding("**/inspector/ask?*") as older:
        ui.press("Ask")
        older()
        ui.ask("carrots")
        with ui.page.expect_event("requestfailed"):
            older().abort()
    assert ui(".query").inner_text() == "carrots" and not ui.alert.count()


def test_mistakes_are_explained_in_the_users_words(desktop):
    ui = desktop
    ui.ask()
    expect(ui.alert).to_have_text("Add some pictures first.")
    ui.upload("#pictures", {"broken.png": truncated_png(), **FRUIT})
    expect(ui("#problems p")).to_have_text("broken.png cannot be decoded: image file is truncated")
    ui.ask("x")
    assert set(ui.names()) == {"None of these", *FRUIT}

    ui.choose("Screenshot")
    ui.upload("#screenshot", {"page.png": PAGE, "boxes.csv": b"in,5,5,20,20\nfar,900,5,9,9,off"})
    ui.ask()
    expect(ui(".warning").last).to_contain_text("The box of “far” lies outside")
    ui.page.get_by_label("Pixel ratio").fill("0")
    ui.ask()
    expect(ui.alert).to_have_text("Pixel ratio: Input should be greater than or equal to 0.01")


def test_the_key_is_asked_for_and_dropped_files_are_sent_again(browser, tiny_siglip_model, tmp_path):
    with opened(browser, DESKTOP, tiny_siglip_model, tmp_path, api_key="secret", record=None, cache_bytes=1) as ui:
        ui.page.get_by_label("API key").fill("wrong")
        ui.press("Use the key")
        expect(ui.alert).to_contain_text("refused that API key")
        ui.page.get_by_label("API key").fill("secret")
        ui.press("Use the key")
        expect(ui("#unlock")).to_have_count(0)
        ui.upload("#pictures", FRUIT)
        ui.ask("x")
        assert 409 in ui.server.statuses and ui(".card:disabled img").count() == 3
        ui.choose("Recorded")
        expect(ui("#ask")).to_contain_text("does not record")


def test_asking_again_neither_sends_nor_decodes_a_picture(desktop, monkeypatch):
    ui, decoded, load = desktop, [], previews.load_picture
    monkeypatch.setattr(previews, "load_picture", lambda *given: decoded.append(given) or load(*given))
    ui.upload("#pictures", FRUIT)
    ui.server.bodies.clear()
    ui.ask("a banana")
    ui.ask("carrots")
    assert ui(".card img").count() == len(decoded) == 3 and ui.fact("Encoded") == "0"
    assert not any(b"PNG" in body or b"base64" in body for body in ui.server.bodies)


def test_a_name_is_whole_and_breaks_between_its_words(either):
    name = "organic_strawberries_supermarket_2024.png"
    either.upload("#pictures", {name: png(0)})
    either.ask("x")
    pieces = """node => [...node.childNodes].filter(each => each.data).map(text => {
      const range = new Range(); range.selectNode(text); return range.getClientRects().length })"""
    shown = either.card(name).locator(".name")
    assert shown.evaluate(pieces) == [1] * 5 and shown.evaluate("node => node.scrollHeight <= node.clientHeight")


def test_a_second_screenshot_starts_without_the_first_ones_boxes(desktop):
    ui = desktop
    ui.choose("Screenshot")
    ui.upload("#screenshot", {"boxes.csv": f"5,5,20,20,{MARKUP}".encode()})
    ui.upload("#screenshot", {"page.png": PAGE})
    ui("#scale").fill("2")
    ui("#sheet").drag_to(ui("#sheet"), source_position={"x": 100, "y": 120}, target_position={"x": 160, "y": 180})
    expect(ui("#boxes")).to_have_value(f"x,y,width,height,label\n5,5,20,20,{MARKUP}\n50,60,30,30,")
    ui.ask("x")
    ui("#results .sheet").click(position={"x": 130, "y": 150})
    assert ui.labels() == ["2"]

    ui.upload("#screenshot", {"broken.png": truncated_png(), "boxes.csv": b"1,1,9,9"})
    assert ui("#sheet .box").count() == 2 and "broken.png" in ui.alert.inner_text()
    ui.upload("#screenshot", {"other.png": png(1, (200, 200))})
    assert (ui("#boxes").input_value(), ui("#scale").input_value(), ui("#sheet .box").count()) == ("", "1", 0)
    ui.ask()
    assert "at least one box" in ui.alert.inner_text() and not ui.names()


def test_the_chosen_box_of_a_long_screenshot_is_in_view(either):
    ui = either
    ui.choose("Screenshot")
    ui.upload("#screenshot", {"long.png": png(0, (1000, 5905)), "boxes.csv": b"400,4000,200,100"})
    ui.ask("x")
    expect(ui("#results .box")).to_be_in_viewport(ratio=0.99)
    assert ui("#results .box").bounding_box()["width"] > ui.page.viewport_size["width"] / 10
    ui.touch(ui("#results .box"))
    assert ui.labels() == ["1"]


def test_a_finger_scrolls_a_screenshot_until_it_is_told_to_draw(phone):
    ui, session = phone, phone.page.context.new_cdp_session(phone.page)

    def swipe():
        frame = ui("#ask .frame").bounding_box()
        for step, type in enumerate(["touchStart", *["touchMove"] * 8]):
            point = {"x": frame["x"] + 60 + 4 * step, "y": frame["y"] + 220 - 20 * step}
            ui.page.evaluate("new Promise(requestAnimationFrame)")
            session.send("Input.dispatchTouchEvent", {"type": type, "touchPoints": [point]})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    ui.choose("Screenshot")
    ui.upload("#screenshot", {"long.png": png(0, (400, 2000))})
    swipe()
    expect(ui("#ask .frame")).not_to_have_js_property("scrollTop", 0)
    assert ui("#boxes").input_value() == "" and not ui("#sheet .box").count()
    ui.press("Draw boxes")
    expect(ui("#sheet")).to_have_css("touch-action", "none")
    swipe()
    expect(ui("#boxes")).not_to_be_empty()
    assert ui("#sheet .box").count() == 1


def test_tables_of_boxes_keep_their_ids_and_labels(desktop):
    ui = desktop
    ui.choose("Screenshot")
    ui.upload("#screenshot", {"page.png": PAGE})
    for text, id, label in (
        ("name,x,y,width,height,label\nprint-2,1,2,30,40,Cat", "print-2", "Cat"),
        ("id,x,y,width,height\nprint-3,1,2,30,40", "print-3", ""),
        ("print-4,1,2,30,40,Dog", "print-4", "Dog"),
        ('104,875;2;30;40;Monitor 27"', "1", 'Monitor 27"'),
        ('1,2,30,40,"two\nlines"', "1", "two lines"),
    ):
        ui("#boxes").fill(text)
        ui.ask("x")
        expect(ui.card(id).locator(".view")).to_have_text(label)
    ui("#boxes").fill("7,1,2,30,40,Cat")
    expect(ui("#boxes-note")).to_contain_text("line 1 has more than four numbers")

    ui.drop(ui("body"), {"boxes.xlsx": workbook([["id", "x", "y", "w", "h", "text"], ["a,b", 1, 2, 30, 40, 'A "b"']])})
    ui.upload("#screenshot", {"latin.csv": "1,2,3,4,Café".encode("latin-1")})
    expect(ui("#problems")).to_contain_text("latin.csv is not UTF-8")
    ui("#boxes").fill(ui("#boxes").input_value() + "\n5,5,9,9,Typed")
    ui.ask()
    expect(ui.card("a,b").locator(".view")).to_have_text('A "b"')
    assert set(ui.names()) == {"None of these", "a,b", "1"} and ui("#results .sheet").count() == 1


def test_a_pool_is_asked_by_one_photo_at_a_time(either):
    ui = either
    ui.client.upsert("shop", {f"{MARKUP}{n}": {"content": data} for n, data in enumerate(pictures(4))})
    ui.choose("Pool")
    expect(ui("#pool")).to_contain_text("shop (4 items)")
    ui("#top-k").fill("3")
    for seed in 7, 8:
        ui.drop(ui("body"), {f"{seed}.png": png(seed)})
        ui.ask()
    assert ui.shares() == shares_of(ui, png(8), {"$pool": {"name": "shop", "top_k": 3}})
    others = float(ui("#others").inner_text().split()[-1].strip("<%."))
    assert 100 * sum(ui.shares().values()) + others == pytest.approx(100, abs=0.11)

    ui("#top-k").fill("0")
    ui.ask()
    expect(ui.alert).to_contain_text("Results must be")
    ui.choose("Pictures")
    assert not ui("#photos img").count()
    ui.upload("#pictures", FRUIT)
    ui.drop(ui.page.get_by_text("Add a picture to the question"), {"photo.png": png(9)})
    ui.ask()
    assert ui.shares() == shares_of(ui, png(9), FRUIT)


def test_a_filtered_pool_is_shown_in_parts_with_its_columns_or_as_empty(desktop):
    ui = desktop
    ui.client.upsert("shop", {f"i{n}": {"content": f"item {n}", "meta": {"odd": n % 2}} for n in range(110)})
    ui.choose("Pool")
    ui("#top-k").fill("99")
    ui("#filter").fill('{"odd": 1}')
    ui.ask("x")
    ui.press("Show more (8 left)")
    expect(ui(".card", has_text="item ")).to_have_count(55)
    expect(ui.card("i7").locator(".columns")).to_have_text("odd 1")

    ui("#filter").fill('{"odd": {"$gt": 1}}')
    ui.ask()
    assert ui.shares() == {"None of these": 1} and "no item matches" in ui("h2").inner_text()
    ui.page.get_by_label("The id of a right item").fill("i3")
    ui.press("Save")
    assert ui.labels() == ["i3"]
    ui("#filter").fill('{"odd": {"$near": 1}}')
    ui.ask()
    expect(ui.alert).to_contain_text("Filter: ")
