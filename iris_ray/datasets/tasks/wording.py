"""Words a step as agents do, tersely or at length."""

import re
from collections.abc import Sequence
from functools import cache
from random import Random

from iris_ray.datasets.tasks.grammar import data, entries, fill, pick, words
from iris_ray.datasets.tasks.task import Option

_FIRST_PERSON = re.compile(r"\b(me|I)\b|,")


def say(rng: Random, wording: str, thing: str = "", /, **given: str) -> str:
    """One of the wordings of that name."""
    wordings = data("wordings")
    return pick(rng, wordings[wording], thing, press=pick(rng, wordings["press"]), **given)


def quoted(rng: Random, name: str) -> str:
    return rng.choice(data("wordings")["quotes"]).format(name)


def role_word(rng: Random, role: str) -> str:
    known = data("wordings")["role_words"]
    return pick(rng, known.get(role, known["other"]))


@cache
def manner(role: str) -> str:
    """What one does to such a control."""
    return next((name for name, roles in data("wordings")["manners"].items() if role in entries(roles)), "click")


def by_name(rng: Random, role: str, name: str) -> str:
    """A step that names its control. Agents often call a link a button, and so does this."""
    wordings = data("wordings")
    name = name.strip(" *:…›»→") or name
    name = rng.choices([name, name.lower(), name.title(), name.upper()], [60, 33, 5, 2])[0]
    typed = next(value for pattern, value in wordings["typed"].items() if re.search(pattern, name.lower()))
    loose = manner(role) == "click" and rng.random() < 0.2
    given = {"name": quoted(rng, name), "role": role_word(rng, "other" if loose else role)}
    given |= {"value": quoted(rng, pick(rng, typed)), "press": pick(rng, wordings["press"])}
    return pick(rng, wordings["by_name"][manner(role)], **given)


def by_request(rng: Random, ask: str, role: str = "") -> str:
    """A step that says what is wanted. Only an imperative can be wrapped."""
    if ask.split()[0] not in data("wordings")["verbs"].split() or ask.startswith(("do ", "let ")):
        return ask
    if _FIRST_PERSON.search(ask):
        return f"please {ask}" if rng.random() < 0.1 else ask
    return say(rng, "purpose" if role in ("button", "link") and rng.random() < 0.15 else "request", ask)


def within(rng: Random, step: str, thing: str) -> str:
    return say(rng, "within", step=step, thing=thing)


def misspelt(rng: Random, name: str) -> str:
    """Drops, doubles or swaps a letter inside its longest word, if that is long enough to stay recognisable."""
    word = max(re.findall(r"[A-Za-z]+", name), key=len, default="")
    if len(word) < 6:
        return name
    at = rng.randrange(2, len(word) - 2)
    slip = rng.choice([word[at + 1], word[at] * 2 + word[at + 1], word[at + 1] + word[at]])
    return name.replace(word, word[:at] + slip + word[at + 2 :], 1)


def finished(rng: Random, step: str, wrong: Sequence[Option] = ()) -> str:
    """The whole task. Some have a story around the step, which may name a wrong option."""
    if rng.random() < 0.2 and not step.endswith(("?", ".")):
        names = [o.name for o in wrong[:6] if 0 < len(o.name) < 25 and not words(o.name) & words(step)]
        stories = [story for story in entries(data("wordings")["story"]) if names or "{other}" not in story]
        given = {"step": step, "Step": capitalised(step), "other": quoted(rng, rng.choice(names or [""]))}
        step = fill(rng, rng.choice(stories), goal=say(rng, "goal"), **given)
    if rng.random() < 0.65:
        step = capitalised(step)
    return f"{step}." if step.count(" ") > 2 and step[-1].isalnum() and rng.random() < 0.3 else step


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
