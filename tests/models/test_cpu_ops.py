"""The CPU's kernels beside the plain formulas, above all where an integer sum could overflow."""

import os
import subprocess
import sys

import numpy as np
import pytest

from homsearch.models.esm import cpu_ops
from homsearch.models.esm.cpu_linear import Norm
from homsearch.runtime import simd


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


@pytest.mark.parametrize("width", [64, 480, 864, 5120])
def test_integer_products_never_overflow(width):
    """The worst inputs are the weights themselves, above all when every rotated channel is at its limit."""
    weight = normal(64, width) / width
    weight[:8] = 0
    weight[:4, ::32] = 1
    weight[4:8, 5] = -9
    bias = normal(64)
    inputs = np.concatenate([weight, -weight, normal(7, width), np.zeros((1, width), np.float32)])
    limits = np.outer(np.linalg.norm(inputs, axis=1), np.linalg.norm(weight, axis=1))
    found = cpu_ops.linear(cpu_ops.matrix_of(weight, bias, "int8"), inputs)
    assert (np.abs(found - (inputs @ weight.T + bias)) <= 0.04 * limits + 1e-6).all()


@pytest.mark.parametrize(("precision", "most"), [("fp32", 2e-4), ("int8", 0.4)])
def test_a_fused_layer_equals_its_steps(precision, most):
    from scipy.special import ndtr

    x = normal(203, 96) * 3 + 1
    weight = normal(64, 96) / 4
    bias = normal(64)
    norm = Norm(normal(96), normal(96, seed=1))
    plus = normal(203, 64)
    scaled = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
    product = (scaled * norm.weight + norm.bias) @ weight.T + bias
    found = cpu_ops.linear(cpu_ops.matrix_of(weight, bias, precision), x, norm=norm, gelu=True, plus=plus)
    np.testing.assert_allclose(found, plus + product * ndtr(product), atol=most)


def plain_attention(qkv, frequencies):
    angles = np.arange(len(qkv))[:, None, None, None] * frequencies.astype(float)
    low, high = np.split(qkv[:, :2], 2, axis=3)
    turned = (low + 1j * high) * np.exp(1j * angles)
    scores = np.einsum("ihd,jhd->hij", turned[:, 0], turned[:, 1].conj()).real / np.sqrt(qkv.shape[3])
    weights = np.exp(scores - scores.max(2, keepdims=True))
    return np.einsum("hij,jhd->ihd", weights / weights.sum(2, keepdims=True), qkv[:, 2]).reshape(len(qkv), -1)


@pytest.mark.parametrize("size", [16, 24, 64])
def test_attention_equals_the_plain_formula(size):
    """The second head's sums are the largest there can be. The third has one outlying value."""
    lengths = [3, 1024, 33, 64]
    qkv = normal(sum(lengths), 3, 3, size)
    qkv[:, :, 1] = 1e-3
    qkv[:, 2, 1] = -1
    qkv[0, 2, 2] *= 1e-4
    qkv[2, 2, 2] *= 1e-4
    frequencies = np.geomspace(1, 1e-4, size // 2, dtype=np.float32)
    expected = [plain_attention(part, frequencies) for part in np.split(qkv, np.cumsum(lengths)[:-1])]
    found = cpu_ops.attend(qkv, cpu_ops.pack(lengths, frequencies))
    np.testing.assert_allclose(found, np.concatenate(expected), atol=0.01)


@pytest.mark.skipif("+avx2" not in simd.FLAGS or simd.PLAIN_AVX2, reason="needs more than plain AVX2")
def test_plain_avx2_passes_the_same_tests():
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", __file__, "-k", "not fp32"], env=os.environ | older, check=True
    )
