import numba
import pytest

from rewardlab.core.compiling import compiled


def tripled(number):
    return 3 * number


DAMAGES = {
    "one bit": lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
    "zeroed block": lambda content: content[:400] + bytes(1000) + content[1400:],
    "cut": lambda content: content[:100],
    "empty": lambda content: b"",
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_of_compiled_code_is_made_again(damage, tmp_path, monkeypatch):
    def compilations():
        function = compiled(tripled)
        assert function(2) == 6
        return sum(function.stats.cache_misses.values())

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [compilations(), compilations()] == [1, 0]
    (path,) = tmp_path.iterdir()
    path.write_bytes(DAMAGES[damage](path.read_bytes()))
    assert [compilations(), compilations()] == [1, 0]
