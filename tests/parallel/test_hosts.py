import jax.numpy as jnp
import pytest
from jax.errors import JaxRuntimeError

from stacjax import ClusterError
from stacjax.parallel import devices, hosts


def fail():
    raise ValueError("in any words")


def test_only_in_a_cluster_is_a_failed_wait_a_lost_host_and_never_for_want_of_memory(monkeypatch):
    with pytest.raises(ValueError), hosts.in_contact():
        fail()
    monkeypatch.setattr(hosts, "count", lambda: 2)
    with pytest.raises(ClusterError, match=r"lost contact.*in any words"), hosts.in_contact():
        fail()
    with pytest.raises(JaxRuntimeError), hosts.in_contact():
        jnp.ones(2**46).block_until_ready()


def test_a_fault_in_a_functions_first_call_is_no_lost_host(monkeypatch):
    monkeypatch.setattr(hosts, "count", lambda: 2)
    mapped = devices._across_hosts(lambda action: action())
    with pytest.raises(ValueError):
        mapped(fail)
    mapped(int)
    with pytest.raises(ClusterError):
        mapped(fail)
