"""Composes the controls of a page, as `find_controls` would report them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from random import Random
from typing import Any

from iris_ray.datasets.tasks.grammar import data, entries, fill, pick, shuffled, words
from iris_ray.datasets.tasks.listings import Listing, Row, text_of
from iris_ray.datasets.tasks.phrase_book import Intent, PhraseBook, phrase_book
from iris_ray.datasets.tasks.task import Option
from iris_ray.datasets.tasks.wording import capitalised, manner

_STATES = {"tick": ("checked", "unchecked"), "choose": ("checked", "unchecked", "unchecked"), "open": ("collapsed", "")}
_TITLE = "{title}"
"""Stands for the name of the link that is a row's title."""


class Composer:
    def __init__(self, rng: Random, validation: bool) -> None:
        self.rng = rng
        self.book: PhraseBook = phrase_book(validation)
        layouts = data("layouts").values()
        self.layouts = [layout for layout in layouts if validation or "held_out" not in layout]
        if validation:
            self.layouts += 10 * [layout for layout in layouts if "held_out" in layout]

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def look(self) -> str:
        """How a group of controls is drawn."""
        return self.rng.choices(["name", "both", "icon"], [60, 25, 15])[0]

    def control(self, intent: Intent, context: Sequence[str] = (), look: str = "name") -> Option:
        rng, role = self.rng, intent.role or "link"
        if role in ("button", "link", "menuitem") and self.chance(0.25):
            role = rng.choices(["button", "link", "clickable"], [5, 5, 1])[0]
        name, hints = fill(rng, rng.choice(intent.labels)), list[str]()
        if intent.icons and look != "name" and manner(role) == "click":
            name = "" if look == "icon" else name
            icon = rng.choice(intent.icons[: rng.choice([2, 9])]).replace("-", " ")  # The first are the usual ones.
            hints = [" ".join(word for word in icon.split() if word not in name.lower().split())]
        if manner(role) == "type" and self.chance(0.25):
            hints.append(pick(rng, data("words")["placeholder"], name.lower().strip(" *:")))
        state = rng.choice(_STATES.get(manner(role), ("",)))
        if not state and self.chance(0.05):
            state = "selected" if role == "tab" else rng.choice(["collapsed", "collapsed", "expanded", "current"])
        name = name.upper() if self.chance(0.03) else name
        return self.noisy(Option(role, name, tuple(filter(None, hints)), (state,), tuple(context), intent=intent))

    def noisy(self, option: Option) -> Option:
        """Adds the words of class names, which only a control without a name has, and of colours."""
        noise = {
            "{class_words}": 0 if option.name else 0.3,
            "{button_colour}": 0.2 if option.role == "button" else 0.03,
        }
        hints = [fill(self.rng, pattern) for pattern, share in noise.items() if self.chance(share)]
        return replace(option, hints=(*option.hints, *hints)) if hints and manner(option.role) == "click" else option

    def place(self, intent: Intent | None = None) -> tuple[str, ...]:
        """The context of a group of controls: a text nearby, a heading and a landmark, if there are any."""
        rng, heading = self.rng, fill(self.rng, "{section}") if self.chance(0.5) else ""
        if intent and intent.headings and self.chance(0.6):
            heading = rng.choice(intent.headings)
        elif intent and not intent.headings and self.chance(0.15):
            heading = capitalised(intent.family.partition("/")[2].replace("-", " "))
        near, landmark = (
            fill(rng, each) if self.chance(p) else "" for each, p in (("{blurb}", 0.1), ("{landmark}", 0.5))
        )
        return tuple(filter(None, [near, heading, landmark]))

    def section(self, intent: Intent, look: str) -> list[Option]:
        """Its family, with it first."""
        place, siblings = self.place(intent), [each for each in self.book.families[intent.family] if each is not intent]
        return [self.control(each, place, look) for each in (intent, *shuffled(self.rng, siblings))]

    def actions(self, layout: dict[str, Any]) -> list[Intent]:
        """Some of the layout's own or, for variety, of a family in the phrase book."""
        pool = [self.book.actions[id] for id in entries(layout["actions"])]
        if "shape" not in layout and self.chance(0.25):
            family = self.book.families[self.rng.choice([each for each in self.book.controls if each.on]).family]
            pool = [each for each in family if each.on]
        chosen: list[Intent] = []
        for intent in shuffled(self.rng, pool)[: self.rng.randint(2, 5)]:
            if not self.book.alike(intent).intersection(chosen):
                chosen.append(intent)
        return chosen

    def row_tools(self, listing: Listing, actions: Sequence[Intent]) -> list[Option]:
        """What each row repeats."""
        look = self.rng.choice(["name", "name", "both", "icon", "icon"])
        tools = [self.control(intent, look=look if self.chance(0.85) else self.look()) for intent in actions]
        for number, tool in enumerate(tools):
            # A row's only checkbox, switch or number often has no label.
            alone = sum(manner(each.role) == manner(tool.role) for each in tools) == 1
            if (
                tool.intent
                and tool.intent.id in ("select", "done", "enable", "quantity")
                and alone
                and self.chance(0.6)
            ):
                tools[number] = replace(tool, name="")
        if not listing.has_parts and actions[0] in self.book.actions.values() and self.chance(0.6):
            tools.append(Option("link", _TITLE, intent=self.book.actions["view"]))
        return tools

    def row(self, listing: Listing, row: Row, tools: Sequence[Option], style: float) -> list[Option]:
        """`style`, from 0 to 1, is the same for all of a listing's rows."""
        title = (listing.title,) if style % 0.1 < 0.08 and not (listing.has_parts and style < 0.7) else ()
        # A card often has its title after a price or a badge.
        cells = [*row[1:], row[0]] if 0.2 < style < 0.35 and not listing.has_parts else row
        options = []
        for tool in tools:
            option = replace(tool, context=(text_of(cells)[:100], *title))
            if tool.name == _TITLE:
                option = replace(option, name=row[0].shown, context=(text_of(row[1:]), *title))
            elif tool.name and style > 0.92:
                option = replace(option, name=f"{tool.name} {row[0].shown}")
            states = _STATES.get(manner(tool.role))
            options.append(replace(option, state=(self.rng.choice(states),)) if states else option)
        return options

    def chrome(self, size: int) -> list[Option]:
        """The rest of a page: menus, a listing, and controls that mean nothing."""
        rng, options = self.rng, list[Option]()
        while len(options) < size:
            draw = rng.random()
            if draw < 0.7:
                intent = rng.choice(self.book.controls if draw < 0.55 else self.book.topics)
                options += self.section(intent, self.look())[: rng.randint(2, 8)]
            elif draw < 0.82:
                listing = Listing(rng, layout := rng.choice(self.layouts), rng.randint(2, 4))
                tools, style = self.row_tools(listing, self.actions(layout)), rng.random()
                options += [option for row in listing.rows for option in self.row(listing, row, tools, style)]
            else:
                place = self.place()
                options += [Option("link", fill(rng, "{stray}"), context=place) for _ in range(rng.randint(1, 3))]
                if self.chance(0.4):
                    options.append(self.noisy(Option(rng.choice(["button", "link", "clickable"]), context=place)))
        return options

    def echoes(self, text: str, count: int) -> list[Option]:
        """Controls from elsewhere that share a word with the task."""
        found = shuffled(self.rng, self.book.sharing_words(text))[: 3 * count]
        options = [self.control(intent, self.place(intent)) for intent in found]
        return [option for option in options if words(option.name) & words(text)][:count]

    def wrong(self, intent: Intent, options: Iterable[Option]) -> list[Option]:
        """Those of the options that cannot be taken for a control with this intent."""
        alike, icons = self.book.alike(intent), [words(icon.replace("-", " ")) for icon in intent.icons]
        return [
            option
            for option in options
            if option.intent not in alike
            and not (option.name and alike.intersection(self.book.named(option.name)) and not option.intent)
            and not (len(option.name) < 2 and any(icon <= option.own_words for icon in icons))
        ]
