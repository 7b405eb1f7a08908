import pytest

from iris_ray import Iris
from iris_ray.engine.rerank import relevance_score
from tests.support import choice, pictures, png

TEXTS = ["green tea", "a hammer", "black coffee"]


def ranking(reply):
    return [(each.index, each.relevance_score) for each in reply.results]


def test_a_score_is_the_document_against_none_of_these(tiny_siglip):
    answer = tiny_siglip.system_one("x", choice(files := pictures(4))).answers["q"]
    none = answer.null_probability
    expected = [(int(name[1:]), p * (1 - none) / (p * (1 - none) + none)) for name, p in answer.probabilities.items()]
    assert ranking(tiny_siglip.rerank("x", files)) == expected


def test_a_score_is_a_number_where_the_model_is_certain():
    assert [relevance_score(*each) for each in [(1, 0), (0, 0), (1, 1)]] == [1, 0, 0]


def test_order_changes_no_score(tiny):
    forward, backward = (ranking(tiny.rerank("x", each)) for each in (TEXTS, TEXTS[::-1]))
    assert forward == [(2 - index, score) for index, score in backward]


def test_copies_keep_their_score_and_blanks_come_last(tiny_siglip):
    alone = dict(ranking(tiny_siglip.rerank("x", TEXTS)))
    found = ranking(tiny_siglip.rerank("x", [*TEXTS, " ", {"text": TEXTS[1]}, None]))
    assert dict(found) == alone | {3: 0, 4: alone[1], 5: 0}
    order = [index for index, _ in found]
    assert order[-2:] == [3, 5] and order.index(4) == order.index(1) + 1


def test_top_n_cuts_the_list_and_changes_no_score(tiny_siglip):
    whole = ranking(tiny_siglip.rerank("x", TEXTS))
    assert [ranking(tiny_siglip.rerank("x", TEXTS, top_n=n)) for n in (1, 99)] == [whole[:1], whole]


def test_nothing_to_rank_is_no_error(tiny_siglip):
    assert [ranking(tiny_siglip.rerank("x", each)) for each in ([], [""])] == [[], [(0, 0)]]


def test_max_tokens_per_doc_cuts_the_text_and_keeps_the_picture(tiny_siglip):
    long = ["one two, three " * 9000, {"text": "茶と珈琲", "image": png(0)}, "tea "]
    short = ["one two,", {"text": "茶と珈", "image": png(0)}, "tea "]
    assert ranking(tiny_siglip.rerank("x", long, max_tokens_per_doc=3)) == ranking(tiny_siglip.rerank("x", short))


@pytest.mark.weights
def test_with_the_default_model_a_half_keeps_all_that_fit_and_none_when_none_does():
    iris = Iris.load(device="cpu")
    documents = [
        "Influenza causes fever, cough, sore throat and aching muscles.",
        "Common flu symptoms include chills, fatigue and headache.",
        "People with the flu often feel feverish and tired for about a week.",
        "The blue whale is the largest animal.",
        "Our privacy policy explains what data we keep.",
    ]
    for query, fitting in ("symptoms of the flu", {0, 1, 2}), ("best way to cook rice", set()):
        assert {index for index, score in ranking(iris.rerank(query, documents)) if score > 0.5} == fitting
