import random

import pytest

from dragoman.base.parallel import ReorderBuffer, run_in_order


def test_results_leave_the_buffer_in_order_however_they_came():
    numbers, buffer = list(range(200)), ReorderBuffer()
    random.Random(0).shuffle(numbers)
    assert [each for n in numbers for each in buffer.add(n, n)] == sorted(numbers)


def test_an_error_comes_after_the_results_before_it_and_ends_the_map():
    consumed = []
    with pytest.raises(ZeroDivisionError):
        run_in_order(lambda n: 60 // n, [1, 2, 3, 0, 4, 5], consumed.append, 3)
    assert consumed == [60, 30, 20]
