"""`triage`'s model as `diagnose` uses it. A score may be low for a fault, but a verdict must not pass it as healthy."""

import numpy as np

from ..detectors.triage.counters import find_sawteeth
from ..detectors.triage.cycles import find_daily_period
from ..detectors.triage.model import Model, Recording
from ..detectors.triage.traits import Traits


def learn(
    reference: list[Recording],
    traits: Traits,
    judged: Recording | None,
    routine: np.ndarray | None = None,
    mended: np.ndarray | bool = False,
) -> Model:
    """Learn from the reference, in order to judge a recording or, with None, a stream.

    A recording may be its own reference. Its `routine` cells are then known to be healthy, and its `mended`
    metrics are no counters, or have their rates already.
    """
    alone, values = judged is reference[0], [one.values for one in reference]
    gauges = find_sawteeth(values if alone or judged is None else [*values, judged.values], complete=bool(judged))
    model = Model(
        reference,
        traits,
        without=() if judged else ["backcast"],
        alone=alone,
        judged=None if alone else judged,
        gauges=gauges | mended,
        routine=routine,
        find_period=find_daily_period,
    )
    model.habits = model.habits.minding_outages(traits.often_blank)
    if not alone:
        model.healthy.mind_quiet_hours()
    return model
