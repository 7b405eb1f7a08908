"""Tasks with pictures: some that only pixels settle, and some where the pictures are beside the point."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random
from typing import Literal

from pydantic import BaseModel

from iris_ray.datasets.tasks import wording
from iris_ray.datasets.tasks.composer import Composer
from iris_ray.datasets.tasks.grammar import data, entries, fill, pick, shuffled, words
from iris_ray.datasets.tasks.phrase_book import Intent
from iris_ray.datasets.tasks.task import Option, Task

Scene = Callable[[], Task]
"""Each call gives the same words among other options, because a new text costs the picture model a pass."""


class Subject(BaseModel, frozen=True):
    image: str
    name: str
    style: Literal["thing", "icon", "coloured", "swatch"] = "thing"
    """The name of a `coloured` one is its colour and then its family."""
    family: str = ""
    """Pictures that look as if they belong on one page."""
    related: str = ""
    """Other words that fit it."""

    def fits(self, name: str) -> bool:
        """Whether someone might pick it for that name."""
        if self.style in ("coloured", "swatch"):
            return words(name) <= words(self.name) or words(self.name) <= words(name)
        return bool(words(name) & words(f"{self.name} {self.related}"))


class PictureTaskMaker(Composer):
    def __init__(self, rng: Random, validation: bool, subjects: Sequence[Subject], size: int) -> None:
        super().__init__(rng, validation)
        self._subjects, self._size = subjects, size

    def scene(self, subject: Subject) -> Scene:
        if subject.style == "icon":
            return self._toolbar(subject)
        if subject.style == "swatch":
            return self._swatches(subject)
        return self._cards(subject) if self.chance(0.6) else self._gallery(subject)

    def unlike(self, subject: Subject, name: str, count: int) -> list[Subject]:
        """Of its style, and mostly of its family."""
        pool = [
            each
            for each in shuffled(self.rng, self._subjects)
            if each.style == subject.style and not each.fits(name) and not subject.fits(each.name)
        ]
        if self.chance(0.7):
            colour = subject.name.split()[0] if subject.style == "coloured" and self.chance(0.5) else None
            pool.sort(key=lambda each: each.family != subject.family and each.name.split()[0] != colour)
        return pool[:count]

    def decorated(self, task: Task) -> Task:
        """Gives pictures that say nothing to some of the options. Those of one row share theirs."""
        things = [each.image for each in self._subjects if each.style in ("thing", "coloured")]
        shares, pictures = self.rng.choice([(1, 0.2), (1, 0.2), (0.4, 0.4), (0, 0.5)]), dict[object, str | None]()

        def decorate(options: Sequence[Option], share: float) -> list[Option]:
            for option in options:
                place = option.context[:1] if task.kind == "context" and option.context else option.text
                drawn = self.rng.choice(things) if things and self.chance(share) else None
                pictures[option.text] = pictures.setdefault(place, drawn)
            return [replace(option, picture=pictures[option.text]) for option in options]

        near = {name: decorate(getattr(task, name), shares[0]) for name in ("answers", "rivals", "stand_ins")}
        return replace(task, others=decorate(task.others, shares[1]), **near)  # type: ignore[arg-type]

    def _cards(self, subject: Subject) -> Scene:
        rng, name = self.rng, subject.name
        action = self.book.actions[pick(rng, "view; view; view; cart; cart; wish; delete; download")]
        if subject.style == "coloured" and self.chance(0.5):
            name = name.split()[0]
            thing = f"the {name} one"
        else:
            thing = wording.say(rng, "pictured", name)
        step = wording.by_request(rng, fill(rng, rng.choice(action.on), thing))
        if action.id == "view" and self.chance(0.7):
            step = wording.say(rng, "by_description", thing)
        text = wording.finished(rng, step)

        def scene() -> Task:
            title, heading = rng.choice(entries(data("words")["blank_title"])), self.place()[:1]
            if subject.style == "coloured" and name != subject.name and self.chance(0.5):
                title = wording.capitalised(subject.family)
            shown = [subject, *self.unlike(subject, name, rng.randint(2, 7))]
            is_named = subject.style == "thing" and self.chance(0.12)
            tool = self.control(self.book.actions["cart"] if action.id == "view" else action, look=self.look())
            alt, price = pick(rng, "[|{blank_alt}]"), pick(rng, "[|${5-99}.00|${5-99}.99]")
            cards = []
            for number, each in zip(shuffled(rng, range(1, len(shown) + 1)), shown, strict=True):
                label = wording.capitalised(each.name) if is_named else fill(rng, title, n=str(number))
                cost = price if self.chance(0.5) or not price else fill(rng, "${5-99}") + price[-3:]
                context = (f"{label} {cost}", *heading)
                card = [Option("link", alt, context=context), Option("link", label, context=(cost, *heading))]
                cards.append([replace(o, picture=each.image) for o in (*card, replace(tool, context=context))])
            links = rng.choice([slice(0, 1), slice(1, 2), slice(0, 2)])
            wanted, rest = (links, slice(2, 3)) if action.id == "view" else (slice(2, 3), links)
            if action.id == "view" and self.chance(0.4):
                rest = slice(0)
            twins = [option for card in cards[1:] for option in card[wanted]]
            others = [option for card in cards[1:] for option in card[rest]] + self._page(subject, action)
            task = Task("context" if is_named else "picture", text, cards[0][wanted], twins, others)
            return replace(task, stand_ins=cards[0][rest], lookalikes=() if is_named else twins)

        return scene

    def _swatches(self, subject: Subject) -> Scene:
        text = wording.finished(self.rng, wording.say(self.rng, "by_colour", name=subject.name))

        def scene() -> Task:
            role = self.rng.choice(["radio", "radio", "button", "link", "clickable"])
            context = (pick(self.rng, "Color; Colour:; Available colors; Theme; {product}"),)
            state, hints = ("unchecked",) * (role == "radio"), (pick(self.rng, "[||swatch|option|variant]"),)
            shown = [subject, *self.unlike(subject, subject.name, self.rng.randint(2, 7))]
            answer, *twins = (Option(role, "", hints, state, context, each.image) for each in shown)
            return Task("picture", text, [answer], twins, self._page(subject), lookalikes=twins)

        return scene

    def _toolbar(self, subject: Subject) -> Scene:
        rng = self.rng
        users = [each for each in self.book.controls if subject.name in each.icons]
        meant = [each for each in users if subject.name == each.icons[0] and each.asks]
        intent = rng.choice(meant) if meant and len(users) < 4 and self.chance(0.6) else None
        step = wording.say(rng, "by_icon", name=subject.name)
        text = wording.finished(rng, wording.by_request(rng, rng.choice(intent.asks)) if intent else step)

        def scene() -> Task:
            role, place = rng.choice(["button", "button", "link", "clickable"]), self.place()
            unlike = self.unlike(subject, subject.name, rng.randint(2, 8))
            shown = [subject, *(each for each in unlike if not intent or each.name not in intent.icons)]
            blank = self.noisy(Option(role, context=place))
            answer, *twins = (replace(blank, picture=each.image) for each in shown)
            return Task("picture", text, [answer], twins, self._page(subject, *users), lookalikes=twins)

        return scene

    def _gallery(self, subject: Subject) -> Scene:
        """No page: pictures alone, pictures with their names, or a mix of pictures and names."""
        rng = self.rng
        text, instructions = wording.say(rng, "by_caption", subject.name), wording.say(rng, "instructions")

        def scene() -> Task:
            forms = rng.choice([["picture"], ["picture"], ["both"], ["picture", "name"]])

            def option(each: Subject) -> Option:
                form = rng.choice(forms)
                return Option(
                    name="" if form == "picture" else each.name, picture=None if form == "name" else each.image
                )

            answer, *rivals = map(option, [subject, *self.unlike(subject, subject.name, round(31 ** rng.random()) + 1)])
            return Task("literal" if answer.name else "picture", text, [answer], rivals, instructions=instructions)

        return scene

    def _page(self, subject: Subject, *intents: Intent) -> list[Option]:
        """Controls with words only, none of which could be meant."""
        taken = words(f"{subject.name} {subject.related}")
        options = [o for o in self.chrome(self._size // 2) if o.own_words and not taken & words(o.text)]
        for intent in intents:
            options = self.wrong(intent, options)
        return options
