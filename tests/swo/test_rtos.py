"""The tasks of an RTOS, from each source, against the simulator's exact cycles."""

import pytest
from cortex import worst_error
from test_swo_openocd import record_samples

LOOPS = {"sensor": "measure", "control": "steer", "logger": "compress", "idle": "rest"}


@pytest.mark.unsanitized
def test_the_simulator_switches_tasks(board):
    record_samples(board.load("rtos"), 1000, "--cpu-hz", "16M")
    functions, tasks = board.truth(), board.task_truth()
    assert all(tasks[task] for task in LOOPS)
    assert worst_error(tasks, {task: functions[loop] for task, loop in LOOPS.items()}) < 1
