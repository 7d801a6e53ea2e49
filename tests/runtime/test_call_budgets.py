"""No public call asks the host for more launches, array operations, waits or uploads than its budget."""

import pytest

from tests.runtime.public_calls import BUDGETS, CALLS


@pytest.mark.parametrize("name", CALLS)
def test_a_public_call_is_within_its_budget(emulated, cupy, name):
    call, values = CALLS[name]
    a, b = map(cupy.asarray, values)
    call(b, a, "auto")  # This leaves the tables that do not depend on the data on the GPU.
    with emulated.counting() as counts:
        call(a, b, "auto")
    counts.assert_within(**BUDGETS[name]._asdict())
