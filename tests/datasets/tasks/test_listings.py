from random import Random

from iris_ray.datasets.tasks.grammar import data, entries, fill
from iris_ray.datasets.tasks.listings import Cell, Listing, text_of
from iris_ray.datasets.tasks.phrase_book import phrase_book


def test_every_layout_has_known_actions_and_fills_its_patterns():
    for layout in data("layouts").values():
        assert all(phrase_book(False).actions[id].on for id in entries(layout["actions"]))
        for listing in (Listing(Random(seed), layout, 5) for seed in range(10)):
            assert not set("{}[]") & set(
                " ".join([listing.title, listing.reference() or "", *map(text_of, listing.rows)])
            )


def test_a_surname_that_two_rows_share_refers_to_neither():
    layout = {"titles": "People", "columns": [["{person}", "{}"]]}
    references = set()
    for seed in range(60):
        listing = Listing(Random(seed), layout, 2)
        listing.rows = [[Cell(f"{first} Wong", (first, "Wong"))] for first in ("Alice", "Bob")]
        references.add(listing.reference())
    assert None in references and all("alice" in each.lower() for each in references - {None})


def test_a_page_s_own_words_are_not_taken_for_a_pattern():
    assert fill(Random(0), "[open|open] {} {name} {7-7}", "[a|b]", name="{city}") == "open [a|b] {city} 7"
