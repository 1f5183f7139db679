import jax
import pytest

from stacjax import Cluster, ClusterError, InputError, join_cluster


@pytest.fixture
def calls(monkeypatch):
    """What `jax.distributed.initialize` is asked. It is never really called."""
    asked = []

    def refuse(*place, **options):
        asked.append((place, options))
        raise ValueError("coordinator_address should be defined.")

    monkeypatch.setattr(jax.distributed, "initialize", refuse)
    monkeypatch.setenv("XLA_FLAGS", "")  # Joining adds to it.
    return asked


def test_only_auto_detects_and_a_manual_cluster_listens_on_its_own_address(calls):
    join_cluster(Cluster())
    assert not calls
    for cluster in (Cluster(auto=True), Cluster(address="127.0.0.1:1234", processes=2, process=1)):
        with pytest.raises(ClusterError, match=r"give --cluster\.address"):
            join_cluster(cluster)
    (auto, detecting), (manual, options) = calls
    assert (auto, manual) == ((None, None, None), ("127.0.0.1:1234", 2, 1))
    assert "cluster_detection_method" not in detecting
    assert options["cluster_detection_method"] == "deactivate"
    assert options["coordinator_bind_address"] == "127.0.0.1:1234"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"processes": 2}, "Give all of"),
        ({"address": "127.0.0.1", "processes": 2, "process": 0}, "HOST:PORT"),
        ({"address": "127.0.0.1:1234", "processes": 2, "process": 2}, "count from 0"),
    ],
)
def test_half_a_cluster_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Cluster(**settings)
