"""What a study concludes from its evaluations."""

import numpy as np
import pytest

from fhdgpu import Evaluation
from fhdgpu.evaluation import Study


def test_the_lead_has_the_paired_interval_of_agresti_and_min():
    truth = np.zeros(98, int)
    # The winner alone is right on 20 images, and the runner-up alone on 10.
    mistakes = {"worst": range(60), "second": range(20), "best": range(20, 30)}
    study = Study([], ["a", "b"], truth, [])
    for name, wrong in mistakes.items():
        study.methods[name] = Evaluation(study.classes, truth, np.isin(range(98), wrong).astype(int))
    winner, runner_up, margin, interval = study.lead()
    assert (winner, runner_up, margin) == ("best", "second", pytest.approx(10 / 98))
    half_width = 1.96 * np.sqrt((0.205 + 0.105 - 0.1**2) / 100)
    assert interval == pytest.approx((0.1 - half_width, 0.1 + half_width))
