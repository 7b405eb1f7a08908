"""Tasks from a saved page's own structure. A maker gives None if it finds no safe task of its kind."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import lru_cache
from random import Random

from iris_ray.datasets.tasks import wording
from iris_ray.datasets.tasks.grammar import fill, shuffled, words
from iris_ray.datasets.tasks.phrase_book import Intent, PhraseBook, label_key
from iris_ray.datasets.tasks.saved_pages import SavedControl
from iris_ray.datasets.tasks.task import Option, Task, interleaved

_LANDMARKS = ("navigation", "header", "footer", "sidebar", "dialog", "search")


class PageTaskMaker:
    def __init__(self, rng: Random, book: PhraseBook, controls: Sequence[SavedControl]) -> None:
        self._rng, self._book, self._controls = rng, book, list({astuple(each): each for each in controls}.values())
        self._namesakes: dict[tuple[str, str], list[SavedControl]] = defaultdict(list)
        for control in self._controls:
            self._namesakes[_key(control)].append(control)
        # A name that leads to many places needs its context.
        self._named = [each[0] for each in self._namesakes.values() if each[0].name and len(set(map(_place, each))) < 3]
        self._known = [(control, intent) for control in self._named if (intent := self._intent(control))]

    def literal(self) -> Task | None:
        if not self._named:
            return None
        rng = self._rng
        # Of a few, one that others resemble.
        drawn = rng.sample(self._named, min(3, len(self._named)))
        control = max(drawn, key=lambda each: sum(len(words(each.name) & words(o.name)) > 0 for o in self._named) > 2)
        name = _span(rng, control.name) if control.name.count(" ") > 4 else control.name
        answers = self._equivalents(control)
        longer = [each for each in self._controls if words(name) <= _words(each) and each not in answers]
        if len(name) < 2 or (name != control.name and (longer or len(words(name)) < 2)):
            return None
        step = wording.by_name(rng, control.role, wording.misspelt(rng, name) if rng.random() < 0.12 else name)
        intent = self._intent(control)
        unsure = [each for each in longer if words(each.name) == words(name) or not words(name) <= words(each.name)]
        unsure += [each for each in self._controls if intent and self._might_do(each, intent) and each not in longer]
        return self._task("literal", step, answers, unsure, stand_ins=longer)

    def paraphrase(self) -> Task | None:
        if not self._known:
            return None
        # Every site has the same few links.
        control, intent = self._rng.choices(self._known, [1 if each.role == "link" else 4 for each, _ in self._known])[
            0
        ]
        step = wording.by_request(self._rng, self._rng.choice(intent.asks), control.role)
        unsure = [each for each in self._controls if self._might_do(each, intent)]
        return self._task("paraphrase", step, self._equivalents(control), unsure)

    def icon(self) -> Task | None:
        """The page's icons lose their labels, and one is asked for by the label that it had."""
        if not (
            icons := [control for control in self._named if control.unlabelled_hints and control.name.count(" ") < 4]
        ):
            return None
        rng = self._rng
        control = rng.choice(icons)
        intent, hints = self._intent(control), words(" ".join(control.unlabelled_hints or ()))
        is_drawn = intent and any(words(icon) <= hints for icon in intent.icons)
        if not is_drawn and 2 * len(words(control.name) & hints) < len(words(control.name)):
            return None
        if intent and rng.random() < 0.8:
            step = wording.by_request(rng, rng.choice(intent.asks), control.role)
        else:
            step = wording.say(rng, "by_icon", name=control.name.lower())
        unsure = [each for each in self._controls if words(control.name) & _words(each)]
        unsure += [each for each in self._controls if intent and self._might_do(each, intent)]
        return self._task("icon", step, self._equivalents(control), unsure, show=_unlabelled)

    def context(self) -> Task | None:
        rng = self._rng
        groups = [each for each in self._namesakes.values() if each[0].name and _is_repeated(each)]
        if not groups:
            return None
        twins = rng.choices(groups, [min(len(each), 6) for each in groups])[0]
        control = rng.choice(twins)
        if not control.context or control.context[0] in _LANDMARKS or control.name.count(" ") > 4:
            return None
        mention = _span(rng, control.context[0])
        fitting = [each for each in self._controls if words(mention) <= _words(each, *each.context)]
        answers = [each for each in twins if each in fitting]
        is_telling = re.search(r"\w{3}", mention) and not words(mention) & words(control.name)
        if not is_telling or set(map(_place, answers)) != {_place(control)}:
            return None
        thing = wording.quoted(rng, mention.lower() if rng.random() < 0.25 else mention)
        actions = [each for each in self._book.named(control.name) if each.on and each.labels[0] == control.name]
        if len({each.id for each in actions}) == 1 and rng.random() < 0.6:
            step = wording.by_request(rng, fill(rng, rng.choice(rng.choice(actions).on), thing), control.role)
        else:
            step = wording.within(rng, wording.by_name(rng, control.role, control.name), thing)
        # The row's other links may well do the same.
        unsure = [each for each in fitting if _place(each) == _place(control) or words(mention) <= words(each.name)]
        rivals = shuffled(rng, twins)
        return self._task("context", step, answers, unsure, stand_ins=fitting, rivals=rivals)

    def foreign(self) -> Task | None:
        """Asks for something that applications have, and of which this page has no word."""
        rng = self._rng
        intent = rng.choice([each for each in self._book.controls if each.asks and each.role != "link"])
        taken = words(" ".join(label for each in self._book.alike(intent) for label in each.labels))
        if any(taken & _words(each) for each in self._controls):
            return None
        named = rng.random() < 0.3
        step = wording.by_name(rng, intent.role, intent.labels[0]) if named else rng.choice(intent.asks)
        return self._task("absent", step if named else wording.by_request(rng, step, intent.role), [], [])

    def _intent(self, control: SavedControl) -> Intent | None:
        """None unless its name has one meaning in the phrase book. One word could mean anything as a topic."""
        named = [each for each in self._book.named(control.name) if each.asks]
        fitting = [each for each in named if wording.manner(each.role) == wording.manner(control.role)]
        if len(control.name) < 3 or not fitting or len([each for each in fitting if not each.headings]) > 1:
            return None
        intent, is_phrase = fitting[0], len(words(control.name)) > 1
        if intent.headings:
            return intent if is_phrase and len(fitting) == 1 else None
        return intent if is_phrase or label_key(control.name) in map(label_key, intent.labels[:2]) else None

    def _might_do(self, control: SavedControl, intent: Intent) -> bool:
        own, roles = _words(control), {control.role, intent.role}
        if "button" in roles and "type" in map(wording.manner, roles):
            return False
        if self._book.alike(intent).intersection(self._book.named(control.name)):
            return True
        return any(words(each) <= own or (own and own <= words(each)) for each in (*intent.labels, *intent.icons))

    def _equivalents(self, control: SavedControl) -> list[SavedControl]:
        """A link to the same place under an unrelated name is neither right nor wrong, and `_task` leaves it out."""
        namesakes = self._namesakes[_key(control)]
        same = [each for each in self._controls if _place(each) == _place(control) and each not in namesakes]
        return namesakes + [each for each in same if words(control.name) & _words(each)]

    def _task(
        self,
        kind: str,
        step: str,
        answers: Sequence[SavedControl],
        unsure: Sequence[SavedControl],
        stand_ins: Sequence[SavedControl] = (),
        rivals: Sequence[SavedControl] = (),
        show: Callable[[SavedControl], Option] | None = None,
    ) -> Task:
        """The controls that are `unsure` are not offered, and nor are those that lead where they do."""
        show, asked = show or _option, words(step)
        gone = set(map(_place, (*answers, *unsure)))
        wrong = [each for each in shuffled(self._rng, self._controls) if _place(each) not in gone]
        near = sorted(wrong, key=lambda each: -len(asked & _words(each)))[:8]
        peers = [
            each for each in wrong if answers and (each.role, each.context) == (answers[0].role, answers[0].context)
        ]
        lists = ([e for e in rivals if _place(e) not in gone], [e for e in near if asked & _words(e)], peers[:6])
        hard = interleaved(*(map(show, each) for each in lists))
        places = set(map(_place, stand_ins))
        spare = [show(each) for each in wrong if _place(each) in places]
        text = wording.finished(self._rng, step, hard)
        return Task(kind, text, list(map(show, answers)), hard, list(map(show, wrong)), spare)


def _key(control: SavedControl) -> tuple[str, str]:
    """A field and a button of one name are not namesakes."""
    return wording.manner(control.role), label_key(control.name)


def _place(control: SavedControl) -> object:
    return control.target.rstrip("/#") if control.target else control


def _is_repeated(namesakes: Sequence[SavedControl]) -> bool:
    """Whether each does its own thing. A pair in a page's header and footer does the same, whatever its addresses."""
    places = set(map(_place, namesakes))
    in_chrome = any(each.context[-1:] and each.context[-1] in _LANDMARKS for each in namesakes)
    return len(places) > (2 if in_chrome else 1) and 2 * len(places) > len(namesakes)


@lru_cache(4096)
def _words(control: SavedControl, *more: str) -> frozenset[str]:
    return words(" ".join([control.name, *control.hints, *more]))


@lru_cache(4096)
def _option(control: SavedControl) -> Option:
    return Option(control.role, control.name, control.hints, control.state, control.context, control.picture)


def _unlabelled(control: SavedControl) -> Option:
    hints = control.unlabelled_hints
    return _option(control) if hints is None else replace(_option(control), name="", hints=hints)


def _span(rng: Random, text: str) -> str:
    """All of a short text. Of a longer one, the title that it starts with, or else a run of its longest words."""
    parts = list(dict.fromkeys(text.replace("…", "").split()))  # What follows a card's title often repeats it.
    if len(parts) > rng.choice([4, 6]):
        size = rng.randint(2, 4)
        runs = [parts[start : start + size] for start in range(len(parts) - size + 1)]
        is_title = not any(part.islower() for part in parts[:2]) and rng.random() < 0.85
        parts = runs[0] if is_title else max(runs[:8], key=lambda run: sum(map(len, run)))
        while len(parts) > 2 and len(parts[-1]) < 4 and parts[-1].islower():
            parts.pop()
    return " ".join(parts).strip(",.:;-–|¦*» ")
