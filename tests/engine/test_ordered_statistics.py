import numpy as np

from fastboost import _core


def test_statistic_excludes_the_whole_group_when_its_rows_differ_in_level():
    levels = np.array([0, 1, 0, 1, 0], np.int32)
    groups = np.array([0, 1, 1, 1, 2], np.int32)
    targets = np.array([1.0, 2.0, 3.0, 4.0, 5.0])
    statistics = np.zeros(5, np.float32)
    _core.add_ordered_statistics(
        levels, 2, targets, np.ones(5), groups, np.arange(5, dtype=np.uint32), 1.0, 1.0, statistics
    )
    np.testing.assert_allclose(statistics, [0, 0, 1 / 2, 0, 4 / 3], rtol=1e-6)
