from types import SimpleNamespace

import numpy as np

from tests.detection.measures import DetectionRates, count_outcomes, detection_rates


def span(label, start, stop):
    """Return an object or a detection that holds a range of a scene of 100 pixels."""
    return SimpleNamespace(label=label, mask=(np.arange(100) >= start) & (np.arange(100) < stop))


def test_measures_follow_the_papers_definitions():
    truth = [span("a", 0, 10), span("b", 20, 30), span("c", 40, 50), span("d", 60, 70)]
    # Right; wrongly labelled; a part; astride an edge; a second time.
    found = [span("a", 0, 9), span("x", 20, 30), span("c", 40, 44), span("d", 66, 76), span("a", 0, 8)]
    assert detection_rates([count_outcomes(truth, found, 0.6)]) == DetectionRates(50, 25, 25, 25, 40, 4)
    assert detection_rates([count_outcomes(truth, found, 0.9)]) == DetectionRates(25, 0, 50, 25, 40, 4)
