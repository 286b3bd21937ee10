import numpy as np
import pytest

from dpvar.replicates.array_file import ArrayFile, write_arrays


@pytest.mark.parametrize("count", [0, 1, 5, 40])
def test_arrays_come_back_whole_and_in_part_as_numpy_indexes_them(tmp_path, count):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-99, 99, (50, 7, 3)).astype(kind) for kind in (np.int8, np.float64, np.int16)]
    with write_arrays(tmp_path / "file", {"note": "odd length"}) as writer:
        for array in (np.zeros(0), *arrays):
            writer.add(array)
    file, rows = ArrayFile(tmp_path / "file"), rng.permutation(50)[:count]
    assert file.read(range(1))[0].shape == (0,)
    for position, (array, back) in enumerate(zip(arrays, file.read(range(1, 4)), strict=True), 1):
        np.testing.assert_array_equal(back, array, strict=True)
        for columns in (slice(2, 5), slice(6, 99), slice(None)):
            np.testing.assert_array_equal(
                file.take(position, rows, columns), array[rows, columns], strict=True
            )
