"""The answer that the engine would give for an observation, under any calibration, with no model work."""

import numpy as np

from iris_ray.engine.answers import Belief, answer
from iris_ray.engine.ballots import choose_encoder
from iris_ray.evaluation.observations import Label, Observation
from iris_ray.model.spec import ModelSpec, ReadoutCalibration, readout_name
from iris_ray.schema.replies import ChoiceAnswer, NoulAnswer, ScoreAnswer
from iris_ray.schema.wire import Encoder, Exit


def covered(observation: Observation, readout: str) -> tuple[Label, np.ndarray]:
    """The label and the option counts of the candidates that a readout's reading is about."""
    for exit, shortlist in observation.shortlists.items():
        if readout == readout_name("conditioned", exit):
            return observation.label.within(shortlist), observation.ballot.counts_K[shortlist]
    return observation.label, observation.ballot.counts_K


def compose(
    observation: Observation, spec: ModelSpec, exit: Exit, encoder: Encoder | None = None
) -> ChoiceAnswer | NoulAnswer | ScoreAnswer:
    """Under `spec.calibration`."""
    ballot, encoder = observation.ballot, choose_encoder(spec, encoder, exit)

    def stage(name: str) -> Belief:
        readout = readout_name(name, exit)
        calibration = spec.calibration.readouts.get(readout) or ReadoutCalibration()
        return Belief.of(observation.readings[readout], covered(observation, readout)[1], ballot.type, calibration)

    if encoder != "cascade":
        belief = stage(encoder)
    elif shortlist := observation.shortlists.get(exit):
        belief = stage("independent").refined(shortlist, stage("conditioned"), ballot.counts_K)
    else:
        belief = stage("conditioned")
    return answer(ballot, belief, spec.calibration.margin, exit)
