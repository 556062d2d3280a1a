"""The samplers' promises, for any length, and the picks that they share with torchvideo."""

import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinesight.samplers import (
    ClipSampler,
    FrameSampler,
    FullVideoSampler,
    LambdaSampler,
    TemporalSegmentSampler,
    frame_idx_to_list,
)

lengths = st.integers(1, 60) | st.integers(1, 10**9)
small = st.integers(1, 12)
seeds = st.integers(0, 2**32)


def picks(sampler, length):
    indices = frame_idx_to_list(sampler.sample(length))
    assert all(type(index) is int and 0 <= index < length for index in indices)
    return indices


@given(st.integers(1, 500), small)
def test_full_video(length, step):
    assert picks(FullVideoSampler(step), length) == list(range(length))[::step]


@settings(max_examples=200)
@given(lengths, small, small, st.booleans(), seeds)
def test_a_clip_has_the_length_and_step_asked_for(length, clip_length, step, test, seed):
    sampler = ClipSampler(clip_length, step, test, rng=seed)
    indices = picks(sampler, length)
    assert len(indices) == clip_length
    if length < sampler.span:
        held = [0] * (sampler.span - length) + list(range(length))
        assert indices == held[::step]
    else:
        assert set(np.diff(indices)) <= {step}
        assert not test or (length - 1 - indices[-1]) - indices[0] in (0, 1)


@settings(max_examples=300)
@given(lengths, small, small, small, st.booleans(), seeds)
def test_snippets(length, segments, snippet, keep, test, seed):
    keep = min(keep, segments)
    sampler = TemporalSegmentSampler(segments, snippet, sample_count=keep, test=test, rng=seed)
    snippets = np.reshape(picks(sampler, length), (keep, snippet))
    assert (np.diff(snippets[:, 0]) >= 0).all()
    if length < snippet:
        assert all(set(each) == set(range(length)) for each in snippets)
        return
    assert (np.diff(snippets) == 1).all()
    if length >= segments * snippet:
        starts, segment_length = sampler.segment_video(length)
        homes = np.searchsorted(starts, snippets.mean(axis=1) + 0.999999, "right") - 1
        assert (snippets[:, 0] > starts[homes] - 1).all()
        assert (snippets[:, -1] < starts[homes] + segment_length).all()
        assert test or len(set(homes)) == keep


@pytest.mark.parametrize(
    ("sampler", "length", "expected"),
    [
        (ClipSampler(4, test=True), 11, [3, 4, 5, 6]),
        (ClipSampler(3, 4, test=True), 20, [5, 9, 13]),
        (ClipSampler(5, test=True), 3, [0, 0, 0, 1, 2]),
        (ClipSampler(4, 2, test=True), 4, [0, 0, 1, 3]),
        (TemporalSegmentSampler(4, 1, test=True), 100, [12, 37, 62, 87]),
        (TemporalSegmentSampler(4, 1, test=True), 14, [1, 5, 8, 12]),
        (TemporalSegmentSampler(3, 1, test=True), 6, [0, 2, 4]),
        (TemporalSegmentSampler(2, 3, test=True), 21, [4, 5, 6, 14, 15, 16]),
        (TemporalSegmentSampler(3, 3, test=True), 6, [0, 1, 2, 1, 2, 3, 3, 4, 5]),
        (TemporalSegmentSampler(2, 4, test=True), 3, [0, 0, 1, 2, 0, 0, 1, 2]),
        (TemporalSegmentSampler(6, 1, sample_count=2, test=True), 30, [7, 22]),
    ],
    ids=str,
)
def test_known_picks(sampler, length, expected):
    assert picks(sampler, length) == expected


@pytest.mark.parametrize(
    ("sampler", "length", "possible"),
    [
        (ClipSampler(3, 2, rng=0), 8, 4),
        (TemporalSegmentSampler(2, 2, rng=0), 7, 2 * 3),
        (TemporalSegmentSampler(2, 3, rng=0), 5, 3),
        (TemporalSegmentSampler(4, 1, sample_count=2, rng=0), 4, 6),
    ],
    ids=str,
)
def test_every_sample_is_equally_likely_even_the_last(sampler, length, possible):
    counts = Counter(tuple(picks(sampler, length)) for _ in range(400 * possible))
    assert len(counts) == possible
    assert all(320 < count < 480 for count in counts.values())


@pytest.mark.parametrize("kind", [ClipSampler, TemporalSegmentSampler])
def test_randomness_follows_the_rng_or_the_global_seed(kind):
    def draws(sampler):
        return [picks(sampler, 10_000) for _ in range(3)]

    assert draws(kind(4, 1, rng=5)) == draws(kind(4, 1, rng=np.random.default_rng(5)))
    assert draws(kind(4, 1, rng=5)) != draws(kind(4, 1, rng=6))
    copy = pickle.loads(pickle.dumps(kind(4, 1)))  # as a data loader's worker gets it
    seen = []
    for seed in (1, 1, 2):
        np.random.seed(seed)  # noqa: NPY002
        seen.append(draws(copy))
    assert seen[0] == seen[1] != seen[2]


def test_lambda():
    assert picks(LambdaSampler(lambda n: [n - 1, 0]), 5) == [4, 0]
    for wrong in ([5], [-1], slice(3, 6), [slice(0, 1), slice(4, 6)]):
        with pytest.raises(ValueError, match="of a video of 5 frames"):
            LambdaSampler(lambda n, wrong=wrong: wrong).sample(5)


def test_flattening():
    assert frame_idx_to_list([slice(2), 7, slice(3, 8, 2)]) == [0, 1, 7, 3, 5, 7]
    assert frame_idx_to_list(np.array([3, 1])) == [3, 1]
    assert frame_idx_to_list([]) == []
    for wrong in (slice(1, None), [0.5], "12", None):
        with pytest.raises(ValueError, match="slice"):
            frame_idx_to_list(wrong)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ClipSampler(0), "clip_length"),
        (lambda: ClipSampler(2.5), "clip_length"),
        (lambda: FullVideoSampler(-1), "frame_step"),
        (lambda: TemporalSegmentSampler(0, 1), "segment_count"),
        (lambda: TemporalSegmentSampler(1, 0), "snippet_length"),
        (lambda: TemporalSegmentSampler(2, 1, sample_count=0), "sample_count"),
        (lambda: TemporalSegmentSampler(2, 1, sample_count=3), "sample_count"),
        (lambda: ClipSampler(1).sample(0), "0 frames"),
        (lambda: FullVideoSampler().sample(-2), "-2 frames"),
        (lambda: TemporalSegmentSampler(1, 1).sample(0), "0 frames"),
        (lambda: LambdaSampler(lambda n: []).sample(0), "0 frames"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_sampler_must_define_sample():
    with pytest.raises(TypeError):
        FrameSampler()


@pytest.mark.parametrize("mask", [[True, False], np.array([True, False])])
def test_a_mask_is_not_read_as_indices(mask):
    with pytest.raises(ValueError, match="mask"):
        frame_idx_to_list(mask)
