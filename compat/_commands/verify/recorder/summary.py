"""What is stored of a large array once the disk budget is spent."""

from __future__ import annotations

import numpy as np

#: An array with no more elements is always stored whole.
ALWAYS_WHOLE = 4096
SAMPLE, SUMS = 1024, 1021
#: So many elements are worked on at a time.
_PIECE = 1 << 18


def hashed(numbers: np.ndarray) -> np.ndarray:
    """Pseudo-random 64-bit numbers that no release of NumPy can change."""
    mixed = numbers.astype(np.uint64) + np.uint64(1)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(31)
    return mixed


def sample_positions(size: int) -> np.ndarray:
    """Of the flattened array: one in each of its equal stretches."""
    if size <= SAMPLE:
        return np.arange(size)
    numbers = np.arange(SAMPLE, dtype=np.int64)
    return numbers * size // SAMPLE + (hashed(numbers) % np.uint64(size // SAMPLE)).astype(np.int64)


def is_float(dtype: np.dtype) -> bool:
    """Complex numbers and bfloat16 count."""
    return "float" in dtype.name or dtype.kind == "c"


def may_be_masked(sample: np.ndarray) -> np.ndarray:
    """The huge elements, and those with a size other than 0 that most have."""
    sizes = abs(sample.astype(np.complex128))
    middle = np.sort(sizes)[len(sizes) // 2 :][:1]
    is_common = (sizes == middle) & (sizes > 0)
    return (sizes >= 2**23) | (is_common & (2 * is_common.sum() > len(sizes)))


def typical_size(values: np.ndarray) -> float:
    """The size of a smallish element. An element near zero has the rounding error of one such.

    Masked elements must not count, however many there are. So whole numbers are left out too, and
    the lower quartile gives way where a few elements are far smaller.
    """
    sample = values.flat[sample_positions(values.size)]
    sizes = abs(sample[~may_be_masked(sample)].astype(np.complex128))
    sizes = np.unique(sizes[np.isfinite(sizes) & (sizes != np.rint(sizes))])
    return float(min(sizes[len(sizes) // 4], 16 * sizes[len(sizes) // 50])) if len(sizes) else 0.0


def summarise(values: np.ndarray, scale: float) -> dict[str, np.ndarray]:
    """A sample, the counts of NaN, inf and -inf, and sums in which every element has a share.

    A hash of its position gives each element a sum and a weight of its own, so no pattern of
    copies, signs or swaps cancels. Floats enter as `asinh(x / scale)`, which turns a relative
    error into an absolute one, so huge elements do not hide the others.
    """
    sums, not_finite = np.zeros(SUMS), np.zeros(3, np.int64)
    for start in range(0, values.size, _PIECE):
        piece = values.flat[start : start + _PIECE]
        is_complex = piece.dtype.kind == "c"
        piece = piece.astype(np.complex128 if is_complex else np.float64).view(np.float64)
        not_finite += [np.isnan(piece).sum(), (piece == np.inf).sum(), (piece == -np.inf).sum()]
        if is_float(values.dtype):
            with np.errstate(over="ignore"):
                piece = np.nan_to_num(np.arcsinh(piece / scale), nan=999, posinf=888, neginf=-888)
        bits = hashed(np.arange(len(piece)) + start * (1 + is_complex)).view(np.int64)
        weights = (0.5 + (bits >> 32 & 0xFFFFF) / 2**20) * np.where(bits < 0, -1, 1)
        sums += np.bincount((bits & 0xFFFFFFFF) % SUMS, weights * piece, SUMS)
    sample = values.flat[sample_positions(values.size)]
    return {"sample": sample, "not_finite": not_finite, "sums": sums}
