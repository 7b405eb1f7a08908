"""Tasks on composed pages, and among plain options. A maker gives None if its draw came out ambiguous."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from iris_ray.datasets.tasks import wording
from iris_ray.datasets.tasks.composer import Composer
from iris_ray.datasets.tasks.grammar import data, entries, fill, pick, shuffled, words
from iris_ray.datasets.tasks.icons import Icon
from iris_ray.datasets.tasks.listings import Listing
from iris_ray.datasets.tasks.phrase_book import Intent
from iris_ray.datasets.tasks.task import Option, Task, interleaved


class TaskMaker(Composer):
    def __init__(self, rng: Random, validation: bool, size: int) -> None:
        super().__init__(rng, validation)
        self._size = size

    def literal(self) -> Task | None:
        rng = self.rng
        intent = rng.choice(self.book.controls if self.chance(0.7) else self.book.topics)
        answer, *siblings = self.section(intent, rng.choice(["name", "name", "both"]))
        name = answer.name
        if self.chance(0.2) and len(parts := name.split()) > 2:
            name = " ".join(parts[: rng.randint(2, len(parts) - 1)]).rstrip(",:—-& ")
        near = [*self.echoes(name, 6), *siblings]
        longer = [o for o in near if words(name) < words(o.name) and not words(o.name) <= words(answer.name)]
        if name != answer.name and (longer or len(words(name)) < 2):
            return None
        step = wording.by_name(rng, answer.role, wording.misspelt(rng, name) if self.chance(0.12) else name)
        rivals = sorted(self.wrong(intent, near), key=lambda option: -len(words(option.name) & words(name)))
        task = self._on_page("literal", step, answer, rivals)
        return replace(task, stand_ins=longer + [o for o in task.others if words(name) < words(o.name)])

    def role(self) -> Task | None:
        """Namesakes that only their roles tell apart."""
        intent = self.rng.choice(
            [each for each in self.book.controls if wording.manner(each.role) in ("click", "type")]
        )
        first, *siblings = self.section(intent, "name")
        pool = ["button", "link", "tab"] if wording.manner(intent.role) == "click" else ["button", "link", "checkbox"]
        roles = shuffled(self.rng, dict.fromkeys([first.role, *self.rng.sample(pool, 2)]))
        answer, *namesakes = (replace(first, role=role, state=(), context=self.place(intent)) for role in roles)
        role = entries(data("wordings")["role_words"].get(answer.role, answer.role))[0]
        step = wording.say(self.rng, "by_role", name=wording.quoted(self.rng, answer.name), role=role)
        return replace(self._on_page("literal", step, answer, self.wrong(intent, siblings)), stand_ins=namesakes)

    def colour(self) -> Task | None:
        """The collector names the colour of a button."""
        colours = shuffled(self.rng, dict.fromkeys(entries(data("words")["button_colour"])))
        name, place = pick(self.rng, "[|||Button|Submit|Select|Click me]"), self.place()
        answer, *rivals = (Option("button", name, (colour,), context=place) for colour in colours[:4])
        others = [option for option in self.chrome(self._size) if colours[0] not in words(option.text)]
        step = wording.say(self.rng, "by_button_colour" if name else "by_colour", name=colours[0])
        return Task("icon", wording.finished(self.rng, step), [answer], rivals, others)

    def paraphrase(self, intent: Intent, ask: str) -> Task | None:
        if not intent.role or (intent.headings and self.chance(0.1)):
            return self._plain_topic(intent, ask)
        # Of its labels, the one that shares least with the ask teaches most.
        sections = [self.section(intent, self.rng.choice(["name", "name", "both"])) for _ in range(2)]
        answer, *siblings = min(sections, key=lambda section: len(words(section[0].name) & words(ask)))
        rivals = interleaved(siblings[::2], self.echoes(ask, 2), siblings[1::2])
        step = wording.by_request(self.rng, ask, answer.role)
        return self._on_page("paraphrase", step, answer, self.wrong(intent, rivals))

    def synonym(self) -> Task | None:
        """Names the control by another of its labels, as an agent that has not read the page does."""
        intent = self.rng.choice(self.book.controls)
        answer, *siblings = self.section(intent, "name")
        label = self.rng.choice(intent.labels[:3])
        if words(label) <= words(answer.name) or len(label) < 3:
            return None
        step = re.sub("[\"“”]|(?<!\\w)'|'(?!\\w)", "", wording.by_name(self.rng, answer.role, label.lower()))
        if re.search("labell?ed|named|called|says|text|titled", step):
            return None
        return self._on_page("paraphrase", step, answer, self.wrong(intent, siblings))

    def icon(self) -> Task | None:
        rng = self.rng
        intent = rng.choice([each for each in self.book.controls if each.icons and each.asks])
        answer, *siblings = self.section(intent, "icon")
        label = rng.choice(intent.labels[:2]).lower()
        if answer.name or not answer.hints:
            return None
        if intent.looks and self.chance(0.15):
            step = wording.say(rng, "by_description", rng.choice(intent.looks))
        elif self.chance(0.3) and len(label) > 2:
            step = wording.say(rng, "by_icon", name=label)
        else:
            step = wording.by_request(rng, rng.choice(intent.asks), answer.role)
        toolbar = [
            self.control(each, answer.context, "icon") for each in rng.sample(self.book.controls, 6) if each.icons
        ]
        rivals = interleaved(siblings, toolbar, self.echoes(step, 1))
        return self._on_page("icon", step, answer, self.wrong(intent, rivals))

    def tagged_icon(self, icons: Sequence[Icon]) -> Task | None:
        rng = self.rng
        if not (icon := rng.choice(icons)).tags:
            return None
        tag, place = rng.choice(icon.tags), self.place()
        taken = words(tag) | words(icon.name)
        unlike = [each for each in rng.sample(icons, min(len(icons), 16)) if not taken & each.related]
        role = rng.choice(["button", "button", "link"])
        answer, *rivals = (self.noisy(Option(role, hints=(each.name,), context=place)) for each in (icon, *unlike))
        others = [o for o in self.chrome(self._size) if not (icon.related | taken) & o.own_words]
        text = wording.finished(rng, wording.say(rng, "by_icon", name=tag), others)
        return Task("icon", text, [answer], rivals, others)

    def context(self) -> Task | None:
        rng = self.rng
        listing = Listing(rng, layout := rng.choice(self.layouts), rng.randint(3, max(6, min(12, self._size // 3))))
        if len(listing.rows) < 2 or not (thing := listing.reference()):
            return None
        tools, style = self.row_tools(listing, self.actions(layout)), rng.random()
        number = rng.randrange(len(tools))
        tool, intent = tools[number], tools[number].intent
        assert intent
        if tool.name and intent.id != "view" and self.chance(0.35):
            step = wording.within(rng, wording.by_name(rng, tool.role, tool.name), thing)
        elif not tool.name and intent.icons and tool.hints and self.chance(0.15):
            step = wording.within(rng, wording.say(rng, "by_icon", name=tool.hints[0]), thing)
        else:
            step = wording.by_request(rng, fill(rng, rng.choice(intent.on), thing), tool.role)
        mine, *rows = (self.row(listing, row, tools, style) for row in (listing.rows[0], *listing.nearest_first()))
        twins, beside = [row[number] for row in rows], shuffled(rng, self.wrong(intent, mine))
        rivals = interleaved(twins[::2], beside, twins[1::2])
        task = self._on_page("context", step, mine[number], rivals)
        rest = [option for row in rows for option in row]
        # Without the answer, usually the whole row is gone. Else only the action is, unless a menu might hide it.
        hidden = any(
            each.intent and each.intent.id.startswith(("more", "edit", "view", "configure")) for each in beside
        )
        gone = beside if hidden or self.chance(0.6) else []
        return replace(task, others=[*rest, *task.others[: max(3, self._size - len(rest))]], stand_ins=gone)

    def twin(self) -> Task | None:
        """Options that differ in a sign, a digit, a letter's case or a script."""
        rng = self.rng
        if self.chance(0.55):
            before, choices, after = re.split("[<>]", rng.choice(data("words")["twins"]))
            before, after = fill(rng, before), fill(rng, after)
            names = shuffled(rng, [before + choice + after for choice in choices.split("|")])
            asked = names[0]
        else:
            asked, names = self._catalogue()
        if self.chance(0.65):
            answer, *rivals = (Option(name=name) for name in names)
            text = wording.say(rng, "by_title", name=wording.quoted(rng, asked))
            return Task("literal", text, [answer], rivals, instructions=wording.say(rng, "instructions"))
        role, place = rng.choice(["button", "link", "radio", "option"]), self.place()
        answer, *rivals = (Option(role, name, context=place) for name in names)
        text = wording.say(rng, "by_role", name=wording.quoted(rng, asked), role=wording.role_word(rng, role))
        return Task("literal", text, [answer], rivals, [o for o in self.chrome(self._size) if len(o.name) > 2])

    def _catalogue(self) -> tuple[str, list[str]]:
        """A request, and titles of which the first alone fits it."""
        rng = self.rng
        if self.chance(0.5):
            prefix, digits = fill(rng, "{code}").split("-")
            swaps = [digits[:n] + digits[n + 1] + digits[n] + digits[n + 2 :] for n in range(3)]
            near = [*swaps, digits[:3] + str(rng.randrange(10)), digits[1:], str(rng.randrange(1, 10)) + digits[1:]]
            codes = list(dict.fromkeys([*(f"{prefix}-{each}" for each in (digits, *near)), f"{prefix[::-1]}-{digits}"]))
            form, ware = pick(rng, "CODE; WARE CODE; WARE (CODE); CODE WARE"), fill(rng, "{product}")
            names = [form.replace("WARE", ware).replace("CODE", code) for code in codes]
            return pick(rng, "{}; {}; part {}; model {}; item no. {}", codes[0]), names
        size = rng.choice(entries(data("words")["size"]))
        pools = [list(dict.fromkeys(fill(rng, each) for _ in range(3))) for each in ("{brand}", "{colour}", size)]
        ware = fill(rng, "{ware}")
        items = shuffled(
            rng, [(brand, colour, size) for brand in pools[0][:2] for colour in pools[1] for size in pools[2]]
        )
        items[1:] = sorted(items[1:], key=lambda item: -len(set(item) & set(items[0])))
        asked = rng.choice(["{1} {0} {3} {2}", "{0} {3}, {2}, in {1}", "{2} {1} {3} by {0}"]).format(*items[0], ware)
        return asked.lower() if self.chance(0.5) else asked, ["{0} {3} {2}, {1}".format(*item, ware) for item in items]

    def _plain_topic(self, intent: Intent, ask: str) -> Task:
        rng, use_names, described = self.rng, self.chance(0.3), self.chance(0.6)

        def option(each: Intent) -> Option:
            name = rng.choice(each.labels)
            spare = [text for text in (*each.labels, *each.asks) if text not in (name, ask)]
            return Option(name=name, intent=each, description=rng.choice(spare) if described and spare else None)

        siblings = self.wrong(intent, map(option, shuffled(rng, self.book.families[intent.family])))
        text = wording.capitalised(ask) if self.chance(0.5) else ask
        instructions = rng.choice(intent.headings) if self.chance(0.3) else wording.say(rng, "instructions")
        return Task("paraphrase", text, [option(intent)], siblings, instructions=instructions, use_names=use_names)

    def _on_page(self, kind: str, step: str, answer: Option, rivals: Sequence[Option]) -> Task:
        assert answer.intent
        others = self.wrong(answer.intent, self.chrome(self._size + 4))
        return Task(kind, wording.finished(self.rng, step, rivals), [answer], rivals, others)
