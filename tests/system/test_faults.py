import pytest

from support.fault_runs import PLANS, run_plan

UNSEEN_BY_CALLERS = "kill_a_worker", "stop_a_worker", "stall_and_drop_a_stream"


@pytest.mark.parametrize("plan", PLANS)
async def test_no_request_is_lost_wrong_or_hung(plan, tmp_path):
    outcomes, faults = await run_plan(plan, tmp_path)
    print(outcomes)
    assert not faults
    for fault, counts in outcomes.items():
        assert counts["OK"] >= 200
        assert fault not in UNSEEN_BY_CALLERS or set(counts) == {"OK"}
