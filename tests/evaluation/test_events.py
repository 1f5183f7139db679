import numpy as np

from stacjax.evaluation.events import critical_success, event_counts, ranks


def test_counts_are_pooled_reach_the_threshold_itself_and_skip_what_is_missing():
    levels = np.array([74.0, 16, 219, 16])

    def ranked(*leads):
        return ranks(np.array(leads)[None, :, None, None], levels)

    forecast = ranked([16, 80, 0, 99, np.nan], [0, 74, 20, 0, 0])
    truth = ranked([16, 20, 0, np.nan, 99], [90, 74, 0, 0, 0])
    counts = event_counts(forecast[None], truth, ranks(levels, levels))
    csi = critical_success({name: np.asarray(each[0]) for name, each in counts.items()})
    np.testing.assert_allclose(csi[0, :, 0], [1 / 3, 3 / 5, np.nan, 3 / 5])
