from types import SimpleNamespace

import numpy as np

from tests.detection.measures import Measures, count_outcomes, measures_of


def span(label, start, stop):
    return SimpleNamespace(label=label, mask=(np.arange(100) >= start) & (np.arange(100) < stop))


def test_measures_follow_the_papers_definitions():
    truth = [span("a", 0, 10), span("b", 20, 30), span("c", 40, 50), span("d", 60, 70)]
    # Right; wrongly labelled; a part; astride an edge; a second time.
    found = [span("a", 0, 9), span("x", 20, 30), span("c", 40, 44), span("d", 66, 76), span("a", 0, 8)]
    assert measures_of([count_outcomes(truth, found, 0.6)]) == Measures(50, 25, 25, 25, 40, 4)
    assert measures_of([count_outcomes(truth, found, 0.9)]) == Measures(25, 0, 50, 25, 40, 4)
