from pathlib import Path

import pytest
from blake3 import blake3
from PIL import Image

from iris_ray.datasets.formats.written import control_digest
from tests.browser.pages import photo
from tests.commands import options

CHAPTERS = [f"link: Chapter {number}" for number in range(40)]
ROWS = ["link: Acme\nAcme Ltd 3 March", "button: Edit\nAcme Ltd 3 March", "button: Edit\nBolt 9 May"]


def write(folder, text):
    (folder / "tasks.yaml").write_text(text)
    return folder / "tasks.yaml"


def test_a_short_record_keeps_the_answers_twin_and_row_and_an_absent_one_has_no_answer(convert, tmp_path):
    controls = ", ".join(f'"{each}"' for each in [*ROWS, *CHAPTERS]).replace("\n", "\\n")
    tasks = ", ".join(["[context, Change the Acme order, 2]"] * 20 + ["[absent, Log out]", "[icon, Gone, 99]"])
    records = convert(
        "written", write(tmp_path, f"Orders: {{controls: [{controls}], tasks: [{tasks}]}}"), "--options", 6
    )
    answered = [record for record in records if record["kind"] == "context"]
    assert len(answered) == 20 and all(options(record)[record["expected"]] == ROWS[1] for record in answered)
    assert all({*ROWS} <= {*options(record).values()} for record in answered if len(options(record)) == 6)
    absent = [record for record in records if record["kind"] == "absent"]
    assert {record["state"] for record in absent} == {"Log out", "Change the Acme order"}
    assert not any(record["expected"] for record in absent)
    assert not any(ROWS[1] in options(record).values() for record in absent if "Acme" in record["state"])


def test_a_supplied_control_answers_its_absent_task_among_the_pages_own(convert, tmp_path):
    tasks = "[absent, Log out], [absent, Print], [literal, Help, 1]"
    (supply := tmp_path / "supply.yml").write_text('Log out: ["link: Sign out"]')
    file = write(tmp_path, f'Home: {{controls: ["link: Help"], tasks: [{tasks}]}}')
    (record,) = convert("written", file, "--supply", supply)
    assert record["state"] == "Log out" and options(record)[record["expected"]] == "link: Sign out"
    assert {*options(record).values()} == {"link: Help", "link: Sign out"}


@pytest.mark.parametrize(("text", "cause"), [("", "must hold keys"), ("```yaml\na: b", "is not valid YAML")])
def test_a_file_that_holds_no_pages_is_named(convert, tmp_path, text, cause):
    assert f"tasks.yaml {cause}" in convert.error("written", write(tmp_path, text))


def test_a_supplied_control_that_is_not_in_a_list_is_refused(convert, tmp_path):
    (supply := tmp_path / "supply.yml").write_text('Log out: "link: Sign out"')
    assert "valid list" in convert.error("written", write(tmp_path, "Home: {tasks: []}"), "--supply", supply)


@pytest.mark.browser
def test_a_saved_page_is_found_by_its_digest_and_a_link_to_the_same_place_is_no_wrong_answer(convert, tmp_path):
    links = {"Sign out": "out", "Leave": "out", "Help": "help"}
    page = "".join(f'<p><a href="https://shop.example/{path}">{name}</a>' for name, path in links.items()).encode()
    (tmp_path / "pages/shop.example").mkdir(parents=True)
    (tmp_path / "pages/shop.example/a.html").write_bytes(page)
    tasks = f"{blake3(page).hexdigest(6)}: {{tasks: [[paraphrase, Log me off, {control_digest('link: Sign out')}]]}}"
    record = convert("written", write(tmp_path, tasks), "--pages", tmp_path / "pages")[0]
    assert record["group"] == "shop.example" and {*options(record).values()} == {"link: Sign out", "link: Help"}
    assert "no saved page in --pages" in convert.error("written", tmp_path / "tasks.yaml")


@pytest.mark.browser
def test_with_pictures_a_record_offers_each_cards_own_and_twins_are_answered_by_their_turn(convert, tmp_path):
    colours = "red", "blue", "lime"
    cards = "".join(f'<a href="/{n}">{photo(colour, 90)}</a>' for n, colour in enumerate(colours))
    (tmp_path / "pages").mkdir()
    (tmp_path / "pages/a.html").write_text(page := f"{cards}<p><button>Help</button>")
    tasks = ", ".join([f"[picture, The blue one, {control_digest('link', earlier=1)}]"] * 5)
    file = write(tmp_path, f"{blake3(page.encode()).hexdigest(6)}: {{tasks: [{tasks}]}}\nMade up: {{tasks: []}}")
    records = convert("written", file, "--pages", tmp_path / "pages", "--pictures", tmp_path / "pictures")
    record = max(records, key=lambda each: (bool(each["expected"]), len(options(each))))
    assert len(record["assets"]) == 3 and "button: Help" in options(record).values()
    answer = Image.open(tmp_path / "pictures" / Path(record["assets"][f"<picture:{record['expected']}>"]).name)
    assert answer.getpixel((45, 45))[:3] == (0, 0, 255)


@pytest.mark.browser
def test_with_crops_a_namesake_is_no_wrong_answer_and_a_task_that_needs_the_row_is_left_out(convert, tmp_path):
    rows = "".join(f'<tr><td>{each}<td><button style="background: {each}">Edit</button>' for each in ("red", "blue"))
    page = f"<table>{rows}</table>" + "".join(f"<p><button>{name}</button>" for name in ("Help", "Print", "Leave"))
    (tmp_path / "pages").mkdir()
    (tmp_path / "pages/a.html").write_text(page)
    edit = control_digest("button: Edit | red\nred")
    tasks = ", ".join([f"[paraphrase, Change it, {edit}]"] * 8 + [f"[context, Edit red, {edit}]"])
    file = write(tmp_path, f"{blake3(page.encode()).hexdigest(6)}: {{tasks: [{tasks}]}}")
    arguments = "written", file, "--pages", tmp_path / "pages", "--crops", tmp_path / "crops", "--options", 3
    records = convert(*arguments)
    assert {record["state"] for record in records} == {"Change it"}
    for record in records:
        crops = {name: Image.open(tmp_path / "crops" / Path(path).name) for name, path in record["assets"].items()}
        grounds = {name: max(each.getcolors(2**16))[1] for name, each in crops.items()}
        assert len(crops) == 3 and (0, 0, 255) not in grounds.values()
        assert not record["expected"] or grounds[f"<picture:{record['expected']}>"] == (255, 0, 0)
    assert "not both" in convert.error(*arguments, "--pictures", tmp_path / "pictures")
