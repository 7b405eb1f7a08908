from iris_ray.evaluation.metrics import Trial, abstention_rate, accuracy, flip_rate, null_auroc
from iris_ray.schema.replies import ChoiceAnswer


def picked(name, none):
    fields = {"probabilities": {}, "confidence": 0, "ties": [], "effort": "high"}
    return ChoiceAnswer(choice=name, null_probability=none, abstained=none > 0.5, **fields)


def test_the_metrics_of_four_trials():
    trials = [
        Trial("a", [picked("a", 0.1), picked("b", 0.1)]),
        Trial("a", [picked("b", 0.4), picked("b", 0.4)]),
        Trial(None, [picked("a", 0.9), picked("a", 0.9)]),
        Trial(None, [picked("a", 0.2), picked("a", 0.2)]),
    ]
    assert (accuracy(trials), flip_rate(trials), null_auroc(trials)) == (0.5, 0.25, 0.75)
    assert (abstention_rate(trials, offered=True), abstention_rate(trials, offered=False)) == (0, 0.5)
