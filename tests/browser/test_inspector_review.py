"""Reviewing and correcting recorded requests in the inspector."""

import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from iris_ray.protocol.json_text import dumps, loads
from iris_ray.serve import inspector
from tests.browser.inspector import MARKUP
from tests.support import choice, pictures, png

pytestmark = pytest.mark.browser

OPTIONS = choice(["apple", "bread", "cheese"], instructions=None)
POOL = choice({"$pool": {"name": "shop"}}, instructions=None)


def record(ui, *states):
    """By state, the answer. Least confident first."""

    def confidence(answer):
        none = answer.null_probability
        return none if answer.abstained else (1 - none) * answer.probabilities[answer.choice]

    answers = {state: ui.client.system_one(state, OPTIONS).answers["q"] for state in states}
    return dict(sorted(answers.items(), key=lambda each: confidence(each[1])))


def titles(ui):
    return ui("#recordings .title").all_inner_texts()


def edit_replies(ui, change):
    with closing(sqlite3.connect(ui.recording.file)) as db, db:
        for number, text in db.execute("select number, reply from requests").fetchall():
            change(reply := loads(text))
            db.execute("update requests set reply = ? where number = ?", (dumps(reply), number))


def test_the_queue_is_worked_through_and_stays_still_under_traffic(either, monkeypatch):
    ui = either
    monkeypatch.setattr(inspector, "_PAGE_ROWS", 2)
    ui.client.feedback(ui.client.system_one("corrected before", OPTIONS), "p0")
    answers = record(ui, "tea", "a hammer", MARKUP, "some soup")
    order = list(answers)
    ui.review()
    assert titles(ui) == order[:2]
    for step, (key, name) in enumerate([("r", "Right"), ("n", "None"), ("j", "Next"), ("n", "None")]):
        ui.settle()
        expect(ui(".query")).to_have_text(order[step])
        record(ui, f"live {step}", f"more traffic {step}")
        ui.press(name) if ui.has_touch else ui.page.keyboard.press(key)
        expect(ui(".place")).not_to_contain_text(f"{step + 1} of")
    expect(ui(".place")).to_have_text("That was the last one.")
    expect(ui(".corrected")).to_have_count(3)
    assert titles(ui) == order
    first = answers[order[0]]
    assert {each["state"]: each["expected"] for _, each in ui.recording.records()} == {
        "corrected before": "p0",
        order[0]: None if first.abstained else first.choice,
        order[1]: None,
        order[3]: None,
    }
    monkeypatch.setattr(inspector, "_PAGE_ROWS", 50)
    ui.press("Refresh")
    expect(ui.rows).to_have_count(9)


def test_a_key_judges_nothing_that_is_not_on_screen_yet(desktop):
    ui = desktop
    order = list(record(ui, "tea", "soup"))
    ui.review()
    with ui.holding("**/inspector/recordings/*") as opening:
        ui.page.keyboard.press("j")
        ui.page.keyboard.press("n")
        opening().continue_()
        ui.settle()
    assert ui(".query").inner_text() == order[1] and ui.labels() == []


def test_a_request_that_is_asked_again_keeps_one_row_and_one_label(either):
    ui, crops = either, {"<c>": {"asset": "<p>", "box": [9, 9, 50, 50]}}
    ui.client.system_one("x", choice(["<c>", "no"]), assets={"<p>": png(0, (99, 99))}, crops=crops)
    edit_replies(ui, lambda reply: reply["answers"]["q"].update(null_probability=0.123))  # As of an earlier model.
    ui.review()
    ui.touch(ui("#results .box"))
    ui.ask(button="Shuffle")
    expect(ui("#note")).to_contain_text("no probability moved")
    if ui.has_touch:
        ui.choose("Low")
        ui.settle()
        assert ui.fact("Effort") == "low"
    expect(ui(".card.right .name")).to_have_text("p0")
    ui.touch(ui.card("p1"))
    assert ui.labels() == ["p1"] and ui.recording.counts() == (1, 1)
    ui.touch(ui.card("p0"))
    ui.page.keyboard.press("n")
    ui.press("Right")
    expect(ui(".place")).to_have_text("That was the last one.")
    assert ui.labels() == ["p0"]
    ui.touch(ui.card("p1"))
    ui.page.keyboard.press("r")
    assert ui.labels() == ["p1"]

    ui.touch(ui.card("p1"))
    assert ui.labels() == [] and not ui(".right, .corrected").count()
    ui.touch(ui.card("None of these"))
    assert ui.labels() == [None]
    ui.press("Withdraw")
    assert ui.labels() == []


def test_older_rows_come_once_and_are_marked(desktop, monkeypatch):
    ui = desktop
    monkeypatch.setattr(inspector, "_PAGE_ROWS", 2)
    record(ui, "one", "two", "three")
    ui.review("All")
    record(ui, "four")
    ui.press("More")
    expect(ui("#recordings .title")).to_have_text(["three", "two", "one"])
    ui.rows.first.focus()
    ui.page.keyboard.press("Enter")
    ui.settle()
    ui.page.keyboard.press("Tab")
    expect(ui(".card").first).to_be_focused()
    ui.open("one")
    ui.card("p2").click()
    expect(ui.rows.last).to_contain_text("corrected")
    assert titles(ui) == ["three", "two", "one"]


def test_a_pool_request_shows_what_was_asked_then(either):
    ui = either

    def shown():
        return ui.card("a").locator("img").get_attribute("src"), ui.card("b").locator(".view").inner_text()

    ui.client.upsert("shop", {"a": {"content": png(0)}, "b": {"content": "old words"}})
    ui.client.system_one("of the pool", POOL)
    ui.client.system_one("of its own", choice({"a": png(0), "b": "old words"}, use_names=False))
    ui.client.upsert("shop", {"a": {"content": png(1)}, "b": {"content": "new words"}})
    ui.review()
    ui.open("of its own")
    then = shown()
    ui.open("of the pool")
    assert shown() == then and not ui.page.get_by_role("button", name="Shuffle").count()
    ui.ask(button="Ask again")
    assert shown()[0] != then[0] and shown()[1] == "new words"
    expect(ui(".status")).to_contain_text("cannot be corrected")
    ui.page.keyboard.press("n")
    assert ui.card("a").is_disabled() and ui.labels() == []

    ui.client.delete_pool("shop")
    ui.ask(button="Ask again")
    assert "shop" in ui.alert.inner_text() and not ui.names()
    ui.open("of the pool")
    ui.touch(ui.card("a"))
    assert shown() == then and ui.labels() == ["a"]


def test_a_form_is_recorded_anew_once_its_pool_lists_other_items(desktop):
    ui = desktop
    ui.client.upsert("shop", {"a": {"content": "tea"}, "b": {"content": "soup"}, "c": {"content": "jam"}})
    ui.choose("Pool")
    expect(ui("#pool")).to_contain_text("shop")
    ui.ask("x")
    ui.ask()
    assert ui.recording.counts() == (1, 0)
    ui.client.delete_item("shop", "c")
    ui.ask()
    ui.client.upsert("shop", {"a": {"content": "nails"}})
    ui.ask()
    ui.card("None of these").click()
    assert ui.labels() == [None] and ui.recording.counts() == (3, 1)
    assert [each["question"]["criteria"] for _, each in ui.recording.records()] == [{"a": "nails", "b": "soup"}]


def test_an_answer_outlives_its_previews(desktop):
    ui = desktop
    ui.client.upsert("shop", {"a": {"content": pictures(7), "meta": {"n": 1}}})
    ui.client.system_one("x", POOL)
    with closing(sqlite3.connect(ui.recording.file)) as db, db:
        request = loads(db.execute("select request from requests").fetchone()[0])
        request["questions"]["q"]["criteria"]["$pool"]["filter"] = {"n": {"$in": list(range(10_001))}}
        db.execute("update requests set request = ?", (dumps(request),))  # Past today's max_filter_values.
    ui.review()
    assert ui.card("a").locator("img").count() == 4 and not ui(".question .warning").count()
    ui.page.route("**/views", lambda route: route.fulfill(status=413, json={"detail": "too many pixels"}))
    ui.open("x")
    expect(ui(".question .warning")).to_contain_text("only their names: too many pixels")
    for labels in ["a"], []:
        ui.card("a").click()
        assert ui.labels() == labels


def test_items_that_a_recording_did_not_keep_are_marked_as_todays(desktop):
    ui = desktop
    ui.client.upsert("shop", {"a": {"content": "words"}})
    ui.client.system_one("x", POOL)
    edit_replies(ui, lambda reply: reply.pop("listed"))
    ui.review()
    expect(ui(".question .warning")).to_contain_text("as the pool has them today")
    expect(ui.card("a")).to_contain_text("words")
    ui.client.delete_pool("shop")
    ui.open("x")
    assert ui.names() == ["None of these", "a"] and not ui.alert.count()


def test_a_save_that_fails_says_which_and_can_be_tried_again(desktop):
    ui = desktop
    order = list(record(ui, "tea", "soup"))
    ui.review()
    with ui.holding("**/v1/feedback") as saving:
        ui.page.keyboard.press("n")
        expect(ui(".query")).to_have_text(order[1])
        saving().abort()
    expect(ui.alert).to_contain_text(f"“none of these” was not saved for “{order[0]}”. The server cannot be reached.")
    assert not ui(".corrected").count()
    ui.press("Try again")
    assert ui.labels() == [None] and not ui.alert.count()
    expect(ui.rows.first).to_contain_text("corrected")


def test_requests_that_are_only_a_picture_are_told_apart(desktop):
    ui = desktop
    for photo in pictures(2):
        ui.client.system_one(photo, OPTIONS)
    ui.review()
    expect(ui("#recordings img")).to_have_count(2)
    assert titles(ui) == ["A picture"] * 2
    assert len(set(ui("#recordings img").evaluate_all("all => all.map(each => each.src)"))) == 2


def test_every_form_of_label_marks_its_cards_and_the_keys_take_the_next_question(phone):
    ui = phone
    noul, score = {"type": "noul", "instructions": "Is it?"}, {"type": "score", "criteria": ["bad", "fair", "good"]}
    reply = ui.client.system_one("x", OPTIONS | {"n": noul, "s": score, "m": noul, "t": {"type": "text"}})
    for name, label in ("q", {"p0": 0.5, "p2": 0.2}), ("n", True), ("s", 1.5):
        ui.client.feedback(reply, label, question=name)
    ui.review()
    assert sorted(ui(".card.right .name").all_inner_texts()) == ["1", "2", "None of these", "p0", "p2", "yes"]
    expect(ui.rows).to_contain_text("3 of 5")
    expect(ui(".active h2")).to_contain_text("m · ")
    ui.press("Right")
    expect(ui(".active h2")).to_contain_text("t · ")
    ui.page.get_by_label("The right text").fill("")
    ui.page.keyboard.type("rnj\n")
    ui.labels()
    labels = ui.recording.entry(reply.iris.recording).labels
    assert (labels["m"], labels["t"]) == ("yes" if reply.answers["m"].noul >= 0.5 else "no", "rnj")
