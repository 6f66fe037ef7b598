"""Bitmaps agree with NumPy's plain ways, at every density and on both sides of each threshold."""

import numpy as np
import pytest

from beam_textstream.framing.bitmaps import bitmap_of, clear, parity, places_of, set_places


@pytest.fixture(params=[0, 1, 63, 64, 65, 65_535, 65_536, 262_144, 600_001])
def length(request):
    return request.param


@pytest.fixture(params=[0, 0.0001, 0.01, 0.03, 0.5, 1])
def units(request, length):
    """Zeros, with some ones and twos, and a run of ones that fills a word."""
    chance = np.random.default_rng(length)
    made = (chance.random(length) < request.param) * chance.integers(1, 3, length)
    made[1000:1200] = bool(request.param)
    return made.astype(np.uint8)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "<u4"])
@pytest.mark.parametrize("wanted", [(1,), (1, 2)])
def test_places(units, dtype, wanted):
    expected = np.flatnonzero(np.isin(units, wanted))
    assert np.array_equal(places_of(units.astype(dtype), *wanted), expected)
    assert np.array_equal(set_places(bitmap_of(units.astype(dtype), *wanted)), expected)


def test_parity_runs_on_into_the_spare_bits(units):
    words = parity(bitmap_of(units, 1))
    flags = np.append(units == 1, np.zeros(64 * len(words) - len(units), np.bool_))
    assert np.array_equal(set_places(words), np.flatnonzero(np.cumsum(flags) % 2))


def test_clear_takes_any_place_up_to_the_length(units):
    words = bitmap_of(units, 1, 2)
    clear(words, np.append(np.flatnonzero(units != 1), len(units)))
    assert np.array_equal(set_places(words), np.flatnonzero(units == 1))
