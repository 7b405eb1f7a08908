import numpy as np
import pytest

from iris_ray.memory import store as stores
from iris_ray.memory.blocks import Block, merge
from iris_ray.memory.store import BlockStore, Store
from iris_ray.models.backbone import MissingFeaturesError
from iris_ray.train.features import FrozenFeatureStore

SPACE = "a" * 32
KEYS = [bytes([number]) + bytes(31) for number in range(6)]  # NumPy drops a key's last zeros.


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """One block that is large enough to be read an entry at a time."""
    monkeypatch.setattr(stores, "_READ_WHOLE_BYTES", 100)
    lengths = list(range(1, 7))
    values = np.random.default_rng(0).random((sum(lengths), 8), np.float32)
    block = Block.pack(KEYS, values, [(length, length, 1) for length in lengths], lengths)
    (store := Store(tmp_path)).write(SPACE, block)
    return store, block, FrozenFeatureStore(store, 2**20)


def test_sizes_read_no_values_and_features_read_only_their_own(stored, monkeypatch):
    store, block, features = stored
    assert np.array_equal(store.read(SPACE, block.id).values_TW, block.values_TW)
    asked, real = [], BlockStore.read_entries
    monkeypatch.setattr(BlockStore, "read", lambda *_: pytest.fail("it read a whole block"))
    monkeypatch.setattr(BlockStore, "read_entries", lambda *given: asked.extend(given[-1]) or real(*given))
    assert features.grids(SPACE, KEYS[::-2]) == [(6, 1), (4, 1), (2, 1)] and not asked

    for entry, found in zip([4, 0, 4], features.get(SPACE, [KEYS[4], KEYS[0], KEYS[4]]), strict=True):
        assert np.array_equal(found.features, block.entry(entry)) and found.grid == (entry + 1, 1)
    features.prefetch(SPACE, [KEYS[0], KEYS[2], b"x" * 32])
    features.get(SPACE, [KEYS[2]])
    assert asked == [4, 0, 2]


def test_a_flipped_bit_in_an_entry_is_never_trained_on(stored, tmp_path):
    _, block, features = stored
    (file,) = tmp_path.rglob("*.safetensors")
    data = bytearray(file.read_bytes())
    data[data.index(block.entry(3).tobytes())] ^= 1
    file.write_bytes(data)
    assert features.get(SPACE, [KEYS[2]])
    with pytest.raises(MissingFeaturesError, match="has lost features"):
        features.get(SPACE, [KEYS[3]])


def test_a_block_that_a_server_has_merged_is_found_again(stored):
    store, block, features = stored
    features.grids(SPACE, KEYS)
    store.write(SPACE, merge([(block, np.arange(6)[::-1])]))
    store.remove(SPACE, block.id)
    assert np.array_equal(features.get(SPACE, [KEYS[1]])[0].features, block.entry(1))
