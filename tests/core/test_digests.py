import numba

from rewardlab.core.digests import digest


class Permissive:
    """Has every public attribute, as `pytest.mark` and many proxies do."""

    def __init__(self, size):
        self.size = size

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return name


def test_an_object_that_has_every_attribute_counts_by_its_contents():
    assert digest(Permissive(1)) == digest(Permissive(1)) != digest(Permissive(2))


def test_a_jitted_function_counts_by_its_code():
    one, again, two = map(numba.njit, (lambda: 1, lambda: 1, lambda: 2))
    assert digest(one) == digest(again) != digest(two)
