"""Inputs that inputs.js makes too, from one formula."""

import math

import numpy as np


def index(*shape):
    return np.arange(math.prod(shape)).reshape(shape)


def noise(seed, i):
    return np.sin(seed + 0.37 * i * i)


def wave(seed, shape, scale=1, centre=0):
    return centre + scale * noise(seed, index(*shape))


def unit(seed, shape):
    return wave(seed, shape, 0.5, 0.5)


def single(seed, shape, scale=1):
    return wave(seed, shape, scale).astype(np.float32)


def picks(shape, size):
    return (index(*shape) * 7919 % size).astype(np.int32)
