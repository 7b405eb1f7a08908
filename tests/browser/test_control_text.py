import pytest

from iris_ray.client.control import control_text
from tests.browser.pages import controls_of, photo, texts

pytestmark = pytest.mark.browser

ICON = "<svg width=16 height=16>{}<path d='M0 0h16v16z'/></svg>"


def test_the_format_leaves_out_empty_parts_and_keeps_its_separators():
    assert control_text("button") == "button"
    assert control_text("button", "", ["paperclip"], [], ["New message"]) == "button | paperclip\nNew message"
    assert control_text("tab", "A", ["b", "c"], ["selected"], ["d", "", "e"]) == "tab: A | b, c | selected\nd | e"
    assert control_text("link", "a |\n b", ["|"], [], ["| c|d |"]) == "link: a ¦ b | ¦\n¦ c|d ¦"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (f"<button>{ICON.format('<title>Archive</title>')}</button>", "button: Archive"),
        ("<button><svg width=9 height=9 role=img aria-label=Filter></svg></button>", "button: Filter"),
        ("<label><span>Notes</span><textarea></textarea></label>", "textbox: Notes"),
        ("<b id=a hidden>Far name</b><input aria-labelledby=a type=search>", "searchbox: Far name"),
        ("<button aria-label='Close dialog'>×</button>", "button: Close dialog | ×"),
        ("<button>\ue001 ♥ + 2</button>", "button: ♥ + 2"),
        (
            "<label>Secret <input type=password placeholder='8 letters'></label>",
            "textbox: Secret | password, 8 letters",
        ),
        ("<div><div>Town</div><input placeholder=Paris></div>", "textbox: Town | Paris"),
        ("<input placeholder=Search>", "textbox: Search"),
        ("<input type=checkbox checked> Remember me", "checkbox: Remember me | checked"),
        ("<select aria-label=Size><option>S<option>M</select>", "combobox: Size | S, M"),
        ("<button title=Save data-bs-title='Keeps a draft'>Save</button>", "button: Save | Keeps a draft"),
        ("<button data-bs-title='<b>Keeps</b><br/>a draft'>Save</button>", "button: Save | Keeps a draft"),
        ("<button><svg width=9 height=9><metadata>image/svg+xml</metadata></svg>Save</button>", "button: Save"),
        ("<button class='btn px-2'><i class='fa-solid fa-trash-alt fa-2x fa-fw'></i></button>", "button | trash alt"),
        (f"<button>{ICON.format('<use href=#icon-paperclip />')}</button>", "button | paperclip"),
        ("<button><i style=\"font-family:'Material Icons'\">more_vert</i></button>", "button | more vert"),
        ("<button><i data-icon=mdi:pencil></i>Edit</button>", "button: Edit | pencil"),
        ("<button id=cartToggle class='css-1x2y3z hover:w-4'></button>", "button | cart toggle"),
        ("<button id=cartToggle>Open</button>", "button: Open"),
        (f"<a href=https://www.example.com/us>{photo('red')}</a>", "link | example"),
        ("<button style=background:#d22>Stop</button>", "button: Stop | red"),
        ("<button style='background:oklch(0.55 0.22 262)'>Go</button>", "button: Go | blue"),
        ("<button style=background:#445>Go</button>", "button: Go"),
        ("<b role=tab aria-selected=true>A</b>", "tab: A | selected"),
        ("<b role=switch>A</b>", "switch: A | unchecked"),
        ("<button aria-pressed=true aria-expanded=true>A</button>", "button: A | expanded, pressed"),
        ("<details><summary>More</summary>hidden</details>", "button: More | collapsed"),
        ("<a href=/ aria-current=page>Home</a>", "link: Home | current"),
        (f"<a href=/>{'word ' * 50}</a>", "link: " + "word " * 15 + "word"),
    ],
)
def test_a_control_is_described_in_its_own_words(page, html, text):
    assert texts(page, html) == [text]


def test_what_was_typed_is_never_read(page):
    html = """<ul><li>Row <label><input type=checkbox>Repeat <input id=a> times</label>
        <button aria-labelledby='a b c'>x</button> <input id=self aria-labelledby='self a' aria-label=Own>
        <li>Row <textarea id=b>secret</textarea> <button>Send</button>
        <li onclick=0>Row <div id=c contenteditable><h2>secret</h2><a href=/secret title=secret>secret</a>
            <b role=button>secret</b></div><button>Send</button>
        <li><a href=/>Go <span role=textbox>secret</span><span role=combobox contenteditable>secret</span></a>
        <li><label for=d>Size <input type=number value=987></label><input id=d></ul>
        <label id=e>Card <input aria-labelledby=e value=secret></label>
        <label id=f>Note <textarea aria-labelledby=f>secret</textarea></label>
        <style>[data-copy]::after { content: attr(data-copy); visibility: hidden }</style>
        <label data-copy=secret>Growing <input></label>
        <p><span class=CodeMirror><textarea hidden></textarea><code onclick=0>secret</code></span><button>Run</button>
        <div contenteditable><span contenteditable=false title=secret><a href=/>@secret</a>
            <label><input type=checkbox aria-label=secret></label></span></div>
        <div role=textbox><a href=/>secret</a><input aria-label=Inner></div>
        <script>a.value = document.getElementById("self").value = "secret"</script>"""
    found = texts(page, html)
    assert "checkbox: Repeat times | unchecked" in found[0] and len(found) > 10
    assert not [each for each in found if "secret" in each or "987" in each]
    assert {f"textbox: {name}" for name in ("Card", "Note", "Growing", "Inner")} < {
        each.split("\n")[0] for each in found
    }


def test_a_page_may_have_its_own_node_and_range(browser):
    html = "<script>function Node() {} function Range() {}</script><p>Town <input></p><button>Go</button>"
    with browser.new_page() as page:
        assert texts(page, html) == ["textbox: Town", "button: Go"]


def test_a_row_tells_its_buttons_apart_without_their_boilerplate(page):
    row = "<tr><td><a href=/{0}>#{0}</a><td>{1}<td><input type=checkbox><td><button>Edit</button><a href=/x{0}>View</a>"
    head = "<h2>Orders</h2><table><tr><th>No.<th>Name<th>Paid<th>Actions"
    found = texts(page, head + row.format(1, "Alice") + row.format(2, "Bob"))
    assert found[4:] == [
        "link: #2\nBob | No. | Orders",
        "checkbox: Bob | unchecked\n#2 | Paid | Orders",
        "button: Edit\n#2 Bob | Orders",
        "link: View\n#2 Bob | Orders",
    ]


@pytest.mark.parametrize(
    ("each", "context"),
    [
        ("<fieldset><legend>{}</legend><label>Town <input></label><label>ZIP <input></label></fieldset>", "{}"),
        ("<div><p>New<h3><a href=/>{}</a></h3><div><button>Buy</button></div></div>", "{} New"),
        ("<h3>{}</h3><button>Buy</button>", "{}"),
        ("<li><label><input type=checkbox>{}</label><button>Delete</button></li>", "{}"),
        ("<p>{}</p><button>Buy</button>", "{}"),
        ("<section><h2>{}</h2><p>" + "long " * 200 + "<div><button>Buy</button></div></section>", "{}"),
        ("<nav aria-label={}><button>Next</button></nav>", "{} | navigation"),
    ],
)
def test_twins_get_the_context_that_tells_them_apart(page, each, context):
    found = texts(page, each.format("Billing") + each.format("Shipping"))
    assert [found[len(found) // 2 - 1].split("\n")[1], found[-1].split("\n")[1]] == [
        context.format("Billing"),
        context.format("Shipping"),
    ]


def test_a_link_with_a_name_of_its_own_gets_only_its_heading_or_landmark(page):
    links = "".join(f"<li><a href=/{n}>Page {n}</a>" for n in range(3))
    found = texts(
        page,
        f"""<h1>Site</h1><h2>Guides</h2><ul>{links}</ul><h2>Story</h2><p>{"word " * 40}<a href=/a>prose</a></p>
        <footer><a href=/b>Terms</a></footer><div role=dialog><button>OK</button><h2>Sure?</h2></div>""",
    )
    assert found[2:] == [
        "link: Page 2\nGuides",
        "link: prose\nStory",
        "link: Terms\nfooter",
        "button: OK\nSure? | dialog",
    ]


def test_context_is_short(page):
    card = f"<article><h3>{{}} {'title ' * 30}</h3>{'text ' * 60}<button>Buy</button></article>"
    controls = controls_of(page, f"<aside><h2>{'long ' * 40}</h2>{card.format('A')}{card.format('B')}</aside>")
    assert all(100 < len(" | ".join(each.context)) <= 140 for each in controls.found.values())
