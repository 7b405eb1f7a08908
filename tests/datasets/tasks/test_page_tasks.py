from random import Random

from iris_ray.datasets.tasks.page_tasks import PageTaskMaker
from iris_ray.datasets.tasks.phrase_book import phrase_book
from iris_ray.datasets.tasks.saved_pages import SavedControl


def link(name, target, *context, **more):
    return SavedControl(role="link", name=name, hints=(), state=(), context=context, target=target, **more)


def tasks(maker, *controls):
    page = [*controls, link("Quokkas", "/quokkas"), link("Wombats", "/wombats")]
    made = [getattr(PageTaskMaker(Random(seed), phrase_book(False), page), maker)() for seed in range(30)]
    assert any(made)
    return [task for task in made if task]


def wrong_names(task):
    return {option.name for option in (*task.rivals, *task.others, *task.stand_ins)}


def test_a_synonym_or_a_link_to_the_same_place_is_never_a_wrong_option():
    for task in tasks("paraphrase", link("Sign out", "/a"), link("Log out", "/b"), link("Farewell", "/a")):
        assert wrong_names(task) == wrong_names(task.absent()) == {"Quokkas", "Wombats"}


def test_a_twin_is_asked_for_only_by_words_that_no_other_twin_has():
    titles = ["Elm Clinic", "Elm Clinic North", "Oak Clinic"]
    for task in tasks("context", *(link("Directions", f"/{title}", title) for title in titles)):
        (answer,) = task.answers
        assert answer.context[0] in titles[1:] and answer.context[0].lower() in task.text.lower()
        assert answer not in task.absent().others and len(task.absent().rivals) >= 2


def test_a_longer_name_is_wrong_beside_the_exact_one_and_goes_with_it():
    made = tasks("literal", link("Numbats", "/a"), link("Numbats of Perth", "/b"))
    exact = [task for task in made if task.answers[0].name == "Numbats"]
    assert exact
    for task in exact:
        assert "Numbats of Perth" in wrong_names(task) - wrong_names(task.absent())


def test_an_icon_is_asked_for_only_if_its_hints_tell_what_it_is():
    icons = [link("Print", "/a", unlabelled_hints=("printer",)), link("Help", "/b", unlabelled_hints=("sprite",))]
    assert {task.answers[0].text for task in tasks("icon", *icons)} == {"link | printer"}
